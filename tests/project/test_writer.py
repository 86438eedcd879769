"""Writing on ordinary machines: as root, across mounts, and where a folder becomes a file."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pjrt_vendor.core.errors import VendorError
from pjrt_vendor.project.writer import write_files
from tests.support.cli import COMMAND
from tests.support.world import API, SECOND

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs owners and mounts")


def test_root_keeps_the_users_ownership(world, workspace):
    if os.geteuid():
        pytest.skip("needs root")
    world.vendor_first()
    for path in (workspace.root, *workspace.root.rglob("*")):
        os.chown(path, 1234, 5678)
    workspace.edit("pjrt-vendor.toml", "vendor/proto", "new/folder")
    workspace.run("upgrade", "--latest")
    assert {(p.stat().st_uid, p.stat().st_gid) for p in workspace.root.rglob("*")} == {(1234, 5678)}


def test_vendored_files_on_another_mount(world, workspace, tmp_path):
    private = ["unshare", "--mount", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs mount namespaces")
    world.vendor_first()
    script = 'mount --bind vendor vendor && exec "$@"'
    workspace.run("upgrade", "--latest", command=[*private, "sh", "-c", script, "sh", *COMMAND])
    assert workspace.read(f"vendor/include/{API}") == SECOND[API]
    assert {f"vendor/{path}" for path in workspace.snapshot("vendor")} == set(
        workspace.lock["files"]
    )


def test_failed_write_across_mounts_is_undone(workspace, monkeypatch):
    rename = Path.replace

    def replace(source, target):
        if source.parent != target.parent:
            raise OSError(errno.EACCES if target.name == "b" else errno.EXDEV, "refused")
        return rename(source, target)

    workspace.write("a", "old")
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(VendorError, match="refused"):
        write_files(workspace.root, {"a": b"new", "b": b"new"})
    assert workspace.snapshot() == {"a": b"old"}


def test_generated_folder_and_file_swap_places(world, workspace):
    def generate(name):
        script = "import sys, pathlib; p = pathlib.Path(*sys.argv[1:]); "
        script += "p.parent.mkdir(exist_ok=True); p.write_text(p.name)"
        command = [sys.executable, "-c", script, "{out}", name]
        world.configure(f"[[bindings]]\nkind = 'command'\ninto = 'gen'\ncommand = {command}")
        return workspace.run("upgrade", "--latest", "--json", code=None).json

    for name in ("x/y", "x", "x/y"):
        assert "error" not in generate(name)
        assert list(workspace.snapshot("gen")) == [name]
    workspace.write("gen/x/mine", "mine")
    assert generate("x")["error"]["message"].endswith("gen/x/mine")
