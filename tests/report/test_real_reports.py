"""The report on XLA's real history and on a real project. These need the clones."""

from tests.report.r_xla import write_r_xla


def test_the_upgrade_of_r_xla(real, rxla_src):
    write_r_xla(real.root, rxla_src)
    real.run("upgrade", "--release", "v14.0.1")
    shown = real.run("upgrade", "--release", "v17.0.0", "--dry-run").out
    lead = shown.partition("more break only")[0]
    assert lead.startswith("v14.0.1 (9a77a88) -> v17.0.0 (9e9a0fb): 6 breaks affect you\n")
    for text in (
        "CUDA 12.8.1 to 13.0.2",
        "5.0, 5.2, 5.3, 6.0, 6.1, 6.2, 7.0, 7.2 dropped",
        "backends.proto: edition 2023",
        "FFI API 0.2 to 0.3, but cpu on windows-amd64, cpu on linux-arm64 stay at 0.2",
        "src/ffi_cuda.cpp:37  libcusolver.so.11",
    ):
        assert text in lead
    result = real.run("upgrade", "--release", "v17.0.0", "--dry-run", "--json").json
    in_files = [c for c in result["changes"] if c["area"] in ("api", "ffi", "proto", "file")]
    assert [change["name"] for change in in_files if change["affects"]] == [
        "PJRT API",
        "FFI API",
        "xla/backends/autotuner/backends.proto",
    ]
    assert result["incomplete"] == []
    assert [entry["api_version"] for entry in result["changelog"]][::16] == ["0.98", "0.82"]


def test_headers_from_2023(real):
    result = real.run("diff", "cd5700797b", "db4eb10404", "--json").json
    details = {change["name"]: change["detail"] for change in result["changes"]}
    assert details["PJRT API"] == "0.38 to 0.57"
    assert details["PJRT_Api"].startswith("96 to 101 functions")
    assert {change["affects"] for change in result["changes"]} == {None}
    assert result["incomplete"] == []


def test_a_release_that_patched_a_header(real):
    shown = real.run("diff", "v5.0.0", "v9.0.1").out
    assert "pjrt_c_api_ffi_extension.h: v9.0.1 was built from a patched copy" in shown
