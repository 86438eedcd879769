CONFIG = """
[plugins.host]
backend = "cpu"
platforms = ["macOS-aarch64", "linux-x86_64"]

[plugins.host.platform.windows-amd64]
path = "pjrt.dll"

[plugins.cuda]
"""


def test_one_row_for_each_plugin_and_platform(workspace):
    workspace.configure(CONFIG)
    printed = workspace.run("matrix", "-q")
    assert printed.out.count("\n") == 1
    assert [*printed.json] == ["include"]
    assert [tuple(row.values()) for row in printed.json["include"]] == [
        ("host", "cpu", "linux-amd64", "ubuntu-24.04"),
        ("host", "cpu", "darwin-arm64", "macos-15"),
        ("host", "cpu", "windows-amd64", "windows-2025"),
        ("cuda", "cuda", "linux-amd64", "ubuntu-24.04"),
    ]
    assert workspace.run("matrix", "--json").json["include"] == printed.json["include"]


def test_backend_selects_rows(workspace):
    workspace.configure(CONFIG)
    rows = workspace.run("matrix", "--backend", "CUDA").json["include"]
    assert [row["plugin"] for row in rows] == ["cuda"]
    empty = workspace.run("matrix", "--backend", "rocm")
    assert empty.json == {"include": []}
    assert "no rocm plugin" in empty.err


def test_a_plugin_without_platforms_gets_those_in_the_lock(workspace):
    workspace.configure("[plugins.cpu]")
    entry = '[plugins.cpu.{}]\nsource = "release v1.0.0"\nasset = "cpu.tar.gz"\n'
    entries = "".join(map(entry.format, ("linux-arm64", "darwin-arm64")))
    workspace.write("pjrt-vendor.lock", f"version = 1\n{entries}")
    platforms = {row["platform"] for row in workspace.run("matrix").json["include"]}
    assert platforms == {"linux-arm64", "darwin-arm64"}


def test_a_matrix_of_only_the_exceptions_gets_a_warning(workspace):
    workspace.configure('[plugins.cpu.platform.windows-amd64]\npath = "pjrt.dll"')
    assert "has cpu only for windows-amd64" in workspace.run("matrix").err
    workspace.configure(CONFIG)
    assert workspace.run("matrix").err == ""


def test_more_jobs_than_github_runs(workspace):
    workspace.configure(*(f"[plugins.p{number}]" for number in range(257)))
    assert "257 jobs" in workspace.error("matrix", code=2)["message"]
