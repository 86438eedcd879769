"""Real material from the package index, downloaded once per machine."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs
from filelock import FileLock

from pjrt_vendor.core.session import Session
from pjrt_vendor.net import wheels

FOLDER = Path(
    os.environ.get("PJRT_VENDOR_TEST_MATERIAL") or platformdirs.user_cache_path("pjrt-vendor-tests")
)
LINUX_X86 = ("manylinux2014_x86_64", *(f"manylinux_2_{n}_x86_64" for n in range(12, 40)))
CPU_PLUGIN = "xla-cpu-pjrt==0.0.1"


def once(name, build):
    """The folder `name`, which `build(folder)` fills the first time, whoever asks first."""
    folder = FOLDER / re.sub(r"[^\w.-]+", "-", name)
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            scratch = Path(tempfile.mkdtemp(dir=FOLDER))
            try:
                build(scratch)
                scratch.rename(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return folder


def pip(*args):
    done = subprocess.run(
        [sys.executable, "-m", "pip", *map(str, args)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(requirement, platforms=LINUX_X86):
    """The wheel of one exact requirement, for any of these platform tags."""

    def download(folder):
        tags = [f"--platform={tag}" for tag in platforms]
        pip("download", "--no-deps", "--only-binary=:all:", "-d", folder, *tags, requirement)

    return next(once(f"{requirement}-{platforms[0]}", download).glob("*.whl"))


def open_wheel(name, version):
    """A Linux wheel as a `ZipFile` that downloads only the members that are read."""
    session = Session()
    return wheels.open_wheel(
        wheels.find_wheel(f"{name}=={version}", "linux-amd64", session), session
    )
