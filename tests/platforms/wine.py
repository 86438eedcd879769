"""Windows: conda-forge's Python and a cross-built git under wine."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from tests.platforms import windows_git
from tests.platforms.packages import (
    CHECKOUT,
    SetupError,
    build_wheel,
    create_conda,
    install_debian,
    run,
    uv,
)
from tests.support import material

FOLDER = CHECKOUT / "build/windows"
DRIVE_C = FOLDER / "wine/drive_c"
PROGRAMS = DRIVE_C / "venv/Scripts"
_GIT = DRIVE_C / "git/mingw64/bin"
# Later Pythons crash under Debian 12's wine 8.
_PYTHON = "3.11"

# Git for Windows converts line endings by default. Wine's files have no owner that git accepts.
_GIT_CONFIG = "[core]\nautocrlf = true\n[safe]\ndirectory = *\n"


def windows_path(path):
    """What Windows calls a file of this machine."""
    path = Path(path)
    if path.is_relative_to(DRIVE_C):
        return PureWindowsPath("C:/", path.relative_to(DRIVE_C))
    return PureWindowsPath("Z:", path)


def variables():
    """What every wine command needs in its environment."""
    return {
        "WINEPREFIX": str(DRIVE_C.parent),
        "WINEPATH": f"{windows_path(PROGRAMS)};{windows_path(_GIT)}",
        "WINEDEBUG": "-all",
        # No offer to download .NET or a browser, and no debugger that waits after a crash.
        "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d",
        "GIT_CONFIG_SYSTEM": str(windows_path(_GIT / "gitconfig")),
        "PJRT_VENDOR_TEST_MATERIAL": str(windows_path(material.FOLDER)),
        "LC_ALL": "C.UTF-8",
    }


@contextmanager
def running():
    """A Windows with our wheel installed. Whatever still runs in it is stopped afterwards."""
    install_debian("wine", "wine64", *windows_git.PACKAGES)
    DRIVE_C.parent.mkdir(parents=True, exist_ok=True)
    try:
        _boot()
        _install_python()
        _install_git()
        yield
    finally:
        _detached("wineserver", "--kill")


def start_python(*arguments):
    """Python in the checkout, on pipes. Wine cannot hand it a file of this machine as a stream."""
    return subprocess.Popen(
        ["wine", PROGRAMS / "python.exe", *map(str, arguments)],
        cwd=CHECKOUT,
        env={**os.environ, **variables()},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )


def compile_c(output, source, *flags):
    """Build a Windows program or DLL."""
    output.parent.mkdir(parents=True, exist_ok=True)
    output.with_suffix(".c").write_text(source)
    run(windows_git.COMPILER, "-o", output, output.with_suffix(".c"), *flags)
    return output


def _source(name):
    return Path(__file__).with_name(name).read_text()


def _detached(*command):
    """Run a command that leaves wine's services behind, which would hold a pipe open."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(command, env={**os.environ, **variables()}, check=False, **quiet)


def _boot():
    _detached("wineserver", "--persistent")
    _detached("wine", "winecfg", "-v", "win10")
    if not (DRIVE_C / "windows/system32").is_dir():
        raise SetupError(f"wine did not start. Remove {FOLDER}, and try `wine winecfg -v`.")
    random = DRIVE_C / "windows/system32/bcryptprimitives.dll"
    if not random.exists():
        compile_c(random, _source("bcryptprimitives.c"), "-shared", "-ladvapi32")


def _install_python():
    python = material.once(f"python-{_PYTHON}-for-windows", _fetch_python) / "python/python.exe"
    venv = PROGRAMS.parent
    if not (PROGRAMS / "python.exe").exists():
        run("wine", python, "-m", "venv", "--without-pip", windows_path(venv), env=variables())
    wheel = build_wheel(FOLDER / "dist")
    uv(
        *("pip", "install", "--only-binary=:all:", "--target", venv / "Lib/site-packages"),
        *("--python", sys.executable, "--python-version", _PYTHON),
        *("--python-platform", "x86_64-pc-windows-msvc", wheel),
    )
    # Only an installer that runs on Windows writes pjrt-vendor.exe.
    pip = ("-m", "pip", "--isolated", "install", "--no-index", "--no-deps", "--force-reinstall")
    run("wine", PROGRAMS / "python.exe", *pip, "--no-compile", windows_path(wheel), env=variables())


def _fetch_python(folder):
    create_conda(folder / "python", "win-64", f"python={_PYTHON}")
    # Conda puts pip here when it runs on Linux, and wine would take this folder for `Lib`.
    shutil.rmtree(folder / "python/lib", ignore_errors=True)


def _install_git():
    shutil.copytree(windows_git.programs(), _GIT, dirs_exist_ok=True)
    shutil.copy(_GIT / "git.exe", _GIT / "git-upload-pack.exe")
    (_GIT / "gitconfig").write_text(_GIT_CONFIG)
    compile_c(_GIT / "sh.exe", _source("sh.c"))
