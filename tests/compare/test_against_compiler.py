"""g++ judges `uses`: it has each line that stops compiling, and others only for an ABI change."""

import json
from itertools import pairwise

import pytest

from tests.compare.callers import Compiler
from tests.support.c_sources import RELEASE_COMMITS, USUAL, headers_at

HEADERS = f"[headers]\nfiles = {json.dumps(USUAL)}\n"


def abi_differs(old, new, name):
    struct = name.partition(".")[0]
    if struct not in old.fields():
        return old.values([name]) != new.values([name])
    kept = old.fields()[struct].keys() & new.fields()[struct].keys()
    facts = [f"offsetof({struct}, {field})" for field in kept]
    facts += [f"sizeof({struct})"] * ("struct_size" not in kept)
    return old.values(facts) != new.values(facts)


def judge(workspace, compiler, folder, old, new):
    """Each side is a commit and its headers. Gives the lines that stopped compiling."""
    before, after = (Compiler(compiler, folder / commit, files) for commit, files in (old, new))
    files = before.users()
    assert min(map(len, files.values())) > 150
    for path, lines in files.items():
        workspace.write(path, "\n".join(lines) + "\n")
    result = workspace.run("diff", old[0], new[0], "--json").json
    assert result["incomplete"] == []

    broken = after.failing(files)
    listed = {(use["path"], use["line"]) for use in result["uses"]}
    assert [files[path][line - 1] for path, line in sorted(broken - listed)] == []

    grades = {change["name"]: change["breaks"] for change in result["changes"]}
    compiling = [use for use in result["uses"] if (use["path"], use["line"]) not in broken]
    assert [use for use in compiling if "abi" not in grades[use["name"]]] == []
    names = {use["name"] for use in compiling}
    assert [name for name in names if not abi_differs(before, after, name)] == []
    print(f"{sum(map(len, files.values()))} lines, {len(broken)} broken, {len(compiling)} for ABI")
    return "\n".join(files[path][line - 1] for path, line in broken)


def test_on_the_stand_in(standin, workspace, tool, tmp_path):
    workspace.configure(f'[source]\nurl = "{standin.source_url}"\n', HEADERS)
    sides = ((version.commit, version.headers) for version in (standin.old, standin.newer))
    broken = judge(workspace, tool("g++"), tmp_path, *sides)
    assert "PJRT_FFI_TypeID_Register_Args" in broken
    assert "type_id_register" in broken
    assert "xla::ffi::FfiApi" in broken


@pytest.mark.parametrize(("old", "new"), list(pairwise(("a7dacdc5", *RELEASE_COMMITS))))
def test_on_neighbouring_releases(real, xla_src, tool, tmp_path, old, new):
    real.configure(HEADERS)
    sides = ((commit, headers_at(xla_src, commit, USUAL)) for commit in (old, new))
    judge(real, tool("g++"), tmp_path, *sides)
