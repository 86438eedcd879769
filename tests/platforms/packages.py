"""Get programs from Debian, conda-forge and the Python index, as this machine has them set up."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import material

CHECKOUT = Path(__file__).parents[2]


class SetupError(Exception):
    """Something that an emulated platform needs could not be installed."""


def run(*command, cwd=None, env=None):
    """Run one step of a set-up and return its output, which a failure shows."""
    command = [*map(str, command)]
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        output = "\n".join((done.stdout + done.stderr).splitlines()[-30:])
        raise SetupError(f"`{shlex.join(command)}` exited with {done.returncode}:\n{output}")
    return done.stdout


def _require_apt():
    if not shutil.which("apt-get"):
        raise SetupError("apt-get is missing. Run this on Debian 12, or in a container of it.")


def install_debian(*names):
    """Install packages on this machine, unless that would take asking someone for root."""
    _require_apt()
    listing = run("dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n")
    missing = [name for name in names if f"{name} installed" not in listing.splitlines()]
    if not missing:
        return
    install = ["apt-get", "install", "--no-install-recommends", *missing]
    if os.geteuid() != 0 and not os.environ.get("CI"):
        raise SetupError(f"Debian packages are missing. Run: sudo {shlex.join(install)}")
    root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    print(f"Installing {', '.join(missing)}.", flush=True)
    run(*root, "apt-get", "update")
    patiently = ("--yes", "-oDPkg::Lock::Timeout=600")
    run(*root, "env", "DEBIAN_FRONTEND=noninteractive", *install, *patiently)


class PrivateApt:
    """This machine's apt sources, with state of its own in `folder`. It needs no root."""

    def __init__(self, folder, architecture="amd64", *, source_code=False):
        _require_apt()
        self.folder = folder
        for name in ("lists/partial", "cache/archives/partial"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        settings = {
            "Dir::State::Lists": folder / "lists",
            "Dir::State::Status": folder / "status",
            "Dir::Cache": folder / "cache",
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Debug::NoLocking": "true",
        }
        if source_code:
            settings["Dir::Etc::SourceList"] = os.devnull
            settings["Dir::Etc::SourceParts"] = _as_source_code(folder / "sources")
        self._command = ["apt-get", *(f"-o{name}={value}" for name, value in settings.items())]
        run(*self._command, "update")

    def unpack(self, names, into):
        """Unpack packages and all that they depend on. None of their scripts runs."""
        options = ("--yes", "--download-only", "--no-install-recommends")
        run(*self._command, "install", *options, *names)
        for package in sorted(self.folder.glob("cache/archives/*.deb")):
            run("dpkg-deb", "--extract", package, into)

    def source(self, name):
        """Unpack a package's source code, and return its folder."""
        run(*self._command, "source", name, cwd=self.folder)
        return next(path for path in self.folder.glob(f"{name}-*") if path.is_dir())


def _as_source_code(folder):
    """Copy apt's sources into `folder`, asking each for source code in place of binaries."""
    folder.mkdir()
    apt = Path("/etc/apt")
    for path in (*apt.glob("sources.list"), *apt.glob("sources.list.d/*")):
        text = re.sub(r"(?m)^(deb(?=\s)|Types:\s*deb(?=\s*$))", r"\1-src", path.read_text())
        (folder / path.name).write_text(text)
    return folder


def create_conda(prefix, platform, *names):
    """Make an environment of conda-forge's packages for another platform."""
    manager = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if not manager:
        raise SetupError(f"Install micromamba or conda, to get {', '.join(names)} for {platform}.")
    channel = ("--override-channels", "--channel", "conda-forge")
    run(
        *(manager, "create", "--yes", "--quiet", "--prefix", prefix, *channel, *names),
        env={"CONDA_SUBDIR": platform, "CONDA_OVERRIDE_WIN": "10"},
    )


def uv(*arguments, cwd=None):
    """Run uv. Unlike pip, it chooses dependencies by the markers of the platform installed for."""
    folder = material.once("uv", lambda to: material.pip("install", "--target", to, "uv"))
    return run(folder / "bin/uv", *arguments, cwd=cwd)


def build_wheel(folder):
    """Our own wheel, from this checkout."""
    shutil.rmtree(folder, ignore_errors=True)
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))
