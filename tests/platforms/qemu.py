"""Linux arm64: Debian's own Python and git under qemu. It needs no root and no kernel setting."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

from tests.platforms.packages import CHECKOUT, PrivateApt, build_wheel, uv
from tests.support import material

FOLDER = CHECKOUT / "build/arm64"


def install():
    """Install our wheel in an arm64 environment, and return its folder of programs."""
    qemu = material.once("qemu-aarch64", _fetch_qemu) / "qemu-aarch64-static"
    root = material.once("debian-arm64", _fetch_root)
    programs = FOLDER / "venv/bin"
    programs.mkdir(parents=True, exist_ok=True)
    (programs.parent / "pyvenv.cfg").write_text(f"home = {root}/usr/bin\n")

    # The kernel cannot start an arm64 program, so each has a script. `-0` makes that script
    # `sys.executable`, and GIT_EXEC_PATH makes it git's helper, so children are emulated too.
    emulate = shlex.join(map(str, ["env", f"GIT_EXEC_PATH={programs}", qemu, "-L", root]))
    for name, real in {"python": "python3", "git": "git", "git-upload-pack": "git"}.items():
        program = shlex.quote(str(root / "usr/bin" / real))
        (programs / name).write_text(f'#!/bin/sh\nexec {emulate} -0 "$0" {program} "$@"\n')
        (programs / name).chmod(0o755)

    wheel = build_wheel(FOLDER / "dist")
    options = ("--only-binary=:all:", "--reinstall-package=pjrt-vendor")
    uv("pip", "install", "--python", programs / "python", *options, wheel)
    return programs


def _fetch_qemu(folder):
    with tempfile.TemporaryDirectory() as scratch:
        unpacked = Path(scratch, "root")
        PrivateApt(Path(scratch)).unpack(["qemu-user-static"], unpacked)
        shutil.copy(unpacked / "usr/bin/qemu-aarch64-static", folder)


def _fetch_root(root):
    with tempfile.TemporaryDirectory() as scratch:
        PrivateApt(Path(scratch), "arm64").unpack(["python3", "git", "libstdc++6"], root)
    # An absolute link would lead to this machine's own files.
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
