"""r-xla's pjrt package as it was on v14.0.1, with a config for its files and plugins."""

import io
import tarfile

from tests.support.repos import git

CONFIG = """
[headers]
into = "inst/include"
files = ["xla/pjrt/c/pjrt_c_api.h", "xla/pjrt/c/pjrt_c_api_ffi_extension.h", "xla/ffi/api/ffi.h"]
[protos]
into = "inst/proto"
files = ["xla/pjrt/proto/compile_options.proto", "xla/service/hlo.proto"]
[releases]
download_url = "http://127.0.0.1:9/{release}/{asset}"
[plugins.cpu]
platforms = ["linux-amd64", "darwin-arm64"]
[plugins.cpu.platform.windows-amd64]
url = "http://127.0.0.1:9/windows.zip"
commit = "a4df377"
[plugins.cpu.platform.linux-arm64]
url = "http://127.0.0.1:9/linux-aarch64.tar.gz"
commit = "a4df377"
[plugins.cuda]
platforms = ["linux-amd64"]
"""


def write_r_xla(folder, clone):
    """Its own code, without its copies of XLA's files."""
    with tarfile.open(fileobj=io.BytesIO(git(clone, "archive", "97db126"))) as archive:
        own = [member for member in archive if "/xla/" not in member.name]
        archive.extractall(folder, own, filter="data")
    (folder / "pjrt-vendor.toml").write_text(CONFIG)
