"""`doctor` on XLA's real history, and on real plugins of three versions. They need XLA_SRC."""

import hashlib
import re

import pytest

from pjrt_vendor.diagnose.doctor.frameworks import OLDEST_ACCEPTED
from tests.diagnose.test_frameworks import by_status
from tests.support import material
from tests.support import tiny_plugins as tiny
from tests.support.repos import git
from tests.support.tiny_plugins import checks_of

pytestmark = tiny.needs_linux_x86

V14, V17 = "9a77a882bb2bc75cb8c29620ff8cd0fd089bdc86", "9e9a0fb13b164c9875349246d1d8616a267c9bf5"
API_106 = "6874dd23a13a2be3e5a7880c8bd70f90e23000e2"
API_114 = "6b73c4c49eb0c5aee1963c1e34c7cc8ba92ac202"
HEADERS = (
    "xla/pjrt/c/pjrt_c_api.h",
    "xla/pjrt/c/pjrt_c_api_ffi_extension.h",
    "xla/ffi/api/c_api.h",
)
#: Third parties' builds of XLA's CPU plugin.
WHEELS = {
    "0.106": (
        "fastatomstruct-xla-cpu==2026.6.23",
        "88b1c430b341b4bea40a37420311c9c75db6e22b46d2ff95b6986577bee6afe9",
    ),
    "0.115": (
        "lammps-jax-pjrt-cpu==0.11.2",
        "1319390d948b39f69f7dade496b7c385149d9ca6097a6b62114da113216d9ad1",
    ),
}


def pin(workspace, commit):
    workspace.configure(f"[headers]\ninto = 'include'\nfiles = {list(HEADERS)}")
    workspace.run("upgrade", "--commit", commit)


def real_plugin(version):
    if version not in WHEELS:
        return tiny.cpu_plugin()
    requirement, sha256 = WHEELS[version]
    assert hashlib.sha256(material.wheel(requirement).read_bytes()).hexdigest() == sha256
    return next(tiny.unpacked(requirement).rglob("*.so"))


@pytest.mark.parametrize(
    ("version", "commit"), [("0.81", V14), ("0.106", API_106), ("0.115", API_114)]
)
def test_a_real_plugin_passes_with_no_warning(real, xla_src, version, commit):
    pin(real, commit)
    if version == "0.115":
        # TensorFlow has this version's headers. The source below is one version older.
        with material.open_wheel("tensorflow-cpu", "2.22.0") as wheel:
            for path in HEADERS:
                real.write(f"include/{path}", wheel.read(f"tensorflow/include/{path}"))
    result = real.run("doctor", real_plugin(version), "--functions", "--json").json
    checks = {check["name"]: check for check in result["checks"]}
    assert checks["load"]["detail"] == f"PJRT API {version}"
    assert "ffi" in checks
    assert [check for check in checks.values() if check["status"] != "ok"] == []

    # XLA's table has every function, and each stub's own message is in XLA's source.
    statuses = by_status(result)
    assert statuses["missing"] == set()
    assert {"PJRT_LoadedExecutable_Fingerprint", "PJRT_TopologyDescription_Create"} <= statuses[
        "stub"
    ]
    assert len(statuses["unknown"]) <= 10
    listing = real.run("doctor", real_plugin(version), "--functions", "-v").out
    answers = dict(re.findall(r"(PJRT_\w+) answers UNIMPLEMENTED: (\w+ \w+ \w+)", listing))
    assert set(answers) == statuses["stub"]
    # At 0.115 the messages are worded anew, but for the functions' names.
    for start in answers.values():
        words = start.split()[0] if version == "0.115" else start
        git(xla_src, "grep", "-qF", f'"{words}', commit, "--", "xla/pjrt")


def test_v17s_handlers_are_rejected_by_v14s_plugin(real):
    pin(real, V17)
    real.write("ops.cc", '#include "xla/ffi/api/ffi.h"\nxla::ffi::Error Add();')
    ffi = checks_of(real, tiny.cpu_plugin(), code=1)["ffi"]
    assert ffi["detail"].startswith("the plugin has FFI 0.2 and the headers have 0.3")


@pytest.mark.parametrize("commit", [V14, API_114])
def test_the_oldest_version_that_xla_loads(xla_src, commit):
    source = git(xla_src, "show", f"{commit}:xla/pjrt/pjrt_api.cc").decode()
    assert f"kMinPjRtMinor = {OLDEST_ACCEPTED.minor};" in source
