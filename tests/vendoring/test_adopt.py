"""`init --adopt`."""

import posixpath

import pytest

from tests.support.world import API, FFI, FIRST, OPTIONS, SECOND, api_header

#: Made up. It has the words by which adoption tells XLA's files in a flat folder.
MARK = "// A test file that mentions the OpenXLA Authors.\n"


@pytest.fixture
def unconfigured(world, workspace):
    (workspace.root / "pjrt-vendor.toml").unlink()
    workspace.env["PJRT_VENDOR_SOURCE_URL"] = world.xla.url
    workspace.env["PJRT_VENDOR_RELEASES_URL"] = world.zml.url
    world.xla.commit({API: api_header(3, ("first", "second", "third"))})
    return world


def copy_by_hand(workspace, files):
    for path, text in files.items():
        if path.endswith((".h", ".proto")) and "unrelated" not in path:
            workspace.write(f"inst/{'include' if path.endswith('.h') else 'proto'}/{path}", text)


def adopt(workspace, *flags):
    before = workspace.snapshot()
    result = workspace.run("init", "--adopt", *flags, "--json").json
    before.pop("pjrt-vendor.toml", None)
    assert before.items() <= workspace.snapshot().items()
    workspace.run("check", "--upstream")
    return result


def test_finds_folders_commit_and_edits(unconfigured, workspace):
    copy_by_hand(workspace, FIRST | {API: (FIRST[API] + "// mine\n").replace("\n", "\r\n")})
    workspace.write("inst/include/xla/own.h", "// The project's own.\n")
    workspace.write("inst/include/xla/unrelated.h", "// Its own too, despite the name.\n")
    workspace.write("src/ffi.h", "PJRT_Api* api;\n")
    result = adopt(workspace, "--release", "v2.0.0")
    assert result["new"] == {"commit": unconfigured.first, "release": "v2.0.0"}
    assert "plugins of v2.0.0 were built from" in result["warnings"][0]
    assert len(workspace.lock["files"]) == 5
    assert list(workspace.snapshot("patches")) == ["xla-pjrt-c-pjrt_c_api.h.patch"]
    assert workspace.error("init", "--adopt", code=2)["code"] == "exists"


def test_one_edited_file_is_dated_by_likeness(unconfigured, workspace):
    workspace.write(API, SECOND[API].replace("Constant_3", "Mine"))
    assert adopt(workspace)["new"]["commit"] == unconfigured.second


def test_names_the_release_commit_when_the_files_are_alike(unconfigured, workspace):
    later = unconfigured.xla.commit({API: SECOND[API], "elsewhere": ""})
    unconfigured.zml.release("v3.0.0", later)
    workspace.write(f"include/{API}", SECOND[API])
    result = adopt(workspace, "--release", "v3.0.0")
    assert (result["new"]["commit"], result["warnings"]) == (later, [])


def test_excludes_what_the_tree_lacks(unconfigured, workspace):
    copy_by_hand(workspace, {path: FIRST[path] for path in (FFI, OPTIONS)})
    warnings = adopt(workspace, "--commit", unconfigured.first[:7])["warnings"]
    assert [text.split("\n")[1:] for text in warnings] == [
        ["xla/ffi/api/old.h"],
        ["xla/data.proto"],
    ]


def test_flat_folders(unconfigured, workspace):
    files = {path: MARK + FIRST[path] for path in (API, FFI, "xla/ffi/api/old.h")}
    commit = unconfigured.xla.commit({**files, "xla/other/ffi.h": "// A namesake.\n"})
    for path, text in files.items():
        workspace.write(f"go/c/{posixpath.basename(path)}", text.replace("xla/ffi/api/", ""))
    workspace.write("go/c/new.h", "// The project's own.\n")
    assert adopt(workspace)["new"]["commit"] == commit
    assert {file["upstream"] for file in workspace.lock["files"].values()} == set(files)
    assert "flatten = true" in workspace.read("pjrt-vendor.toml")


def test_takes_folders_from_a_config_and_keeps_its_comments(unconfigured, workspace):
    copy_by_hand(workspace, FIRST)
    workspace.write(f"second/{API}", SECOND[API])
    workspace.write(
        "pyproject.toml", '# Mine.\n[tool.pjrt-vendor.headers]\ninto = "second"  # Why.\n'
    )
    workspace.run("init", "--adopt")
    assert f"second/{API}" in workspace.lock["files"]
    assert f"inst/include/{API}" not in workspace.lock["files"]
    assert '# Mine.\n[tool.pjrt-vendor.headers]\ninto = "second"  # Why.' in workspace.read(
        "pyproject.toml"
    )
    workspace.run("check", "--upstream")


def test_keeps_the_exclusions_of_a_config_written_inline(unconfigured, workspace):
    copy_by_hand(workspace, FIRST)
    workspace.write(
        "pyproject.toml", '[tool]\npjrt-vendor = {headers = {exclude = ["**/old.h"]}}\n'
    )
    workspace.run("init", "--adopt", "--release", "v1.0.0")
    assert 'exclude = ["**/old.h"]' in workspace.read("pyproject.toml")
    assert {file["upstream"] for file in workspace.lock["files"].values()} == {
        *(API, FFI, OPTIONS, "xla/data.proto")
    }
    workspace.run("check", "--upstream")


def test_nothing_to_adopt(unconfigured, workspace):
    workspace.write("src/own.h", "int x;\n")
    assert workspace.error("init", "--adopt", code=2)["code"] == "nothing-to-adopt"
    assert list(workspace.snapshot()) == ["src/own.h"]
