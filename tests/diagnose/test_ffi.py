"""A handler at the version of the vendored FFI headers, on the real plugin, which has FFI 0.2."""

from tests.diagnose.altered_plugin import altered_plugin
from tests.support import tiny_plugins as tiny
from tests.support.standin import ROOTS_CONFIG
from tests.support.tiny_plugins import checks_of

pytestmark = tiny.needs_linux_x86


def test_a_gap_in_ffi_versions_fails_only_a_project_that_uses_the_ffi(workspace, standin, tmp_path):
    workspace.configure(standin.config, ROOTS_CONFIG)
    workspace.run("upgrade", "--commit", standin.current.commit)
    workspace.edit("vendor/include/xla/ffi/api/c_api.h", "API_MINOR 2", "API_MINOR 3")
    workspace.write("src/notes.cc", "// One day: XLA_FFI_DEFINE_HANDLER")
    workspace.write("codecov.yaml", "ignore: [vendor/include/xla/ffi/api/]")
    ffi = checks_of(workspace, standin.plugin)["ffi"]
    assert ffi["status"] == "warn"
    assert ffi["detail"].startswith("the plugin has FFI 0.2 and the headers have 0.3")

    workspace.write("src/ops.cc", "XLA_FFI_DEFINE_HANDLER(kAdd, Add, Bind());")
    error = workspace.error("doctor", standin.plugin)
    assert error["code"] == "will-not-run"
    assert error["message"].endswith("it rejects every handler\nsrc/ops.cc uses the FFI")
    assert "pjrt-vendor upgrade" in error["hint"]

    # The extension is optional.
    checks = checks_of(workspace, altered_plugin(tmp_path / "p", "api.extension_start = 0"))
    assert checks["ffi"]["status"] == "warn"
    assert checks["ffi"]["detail"].startswith("the plugin has no FFI extension")
    assert checks["attributes"]["detail"].endswith("extensions: none")


def test_handlers_that_cannot_be_tried_are_a_warning(workspace, standin):
    roots = '[headers]\nfiles = ["xla/pjrt/c/pjrt_c_api.h", "xla/ffi/api/ffi.h"]'
    workspace.configure(standin.config, roots)
    workspace.run("upgrade", "--commit", standin.current.commit)
    assert checks_of(workspace, standin.plugin)["ffi"]["status"] == "skip"
    workspace.write("ops.cc", "XLA_FFI_DEFINE_HANDLER(kAdd, Add, Bind());")
    ffi = checks_of(workspace, standin.plugin)["ffi"]
    assert ffi["status"] == "warn"
    assert "pjrt_c_api_ffi_extension.h" in ffi["hint"]
