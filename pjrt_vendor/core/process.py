"""Run a program that the user's config names."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pjrt_vendor.core.errors import ConfigError, OutsideError
from pjrt_vendor.core.folder_lock import holder_variables


def run_command(command: Sequence[str], cwd: Path, *, title: str) -> tuple[int, str]:
    """The exit status, and stdout and stderr as one text. There is no shell and no input."""
    program, *arguments = command
    if not program.strip() or any("\0" in word for word in command):
        raise ConfigError(
            f"{title}: the command names no program, or holds a NUL character",
            hint="Fix it in the config.",
        )
    try:
        done = subprocess.run(
            [_locate(program, cwd), *arguments],
            cwd=cwd,
            env=os.environ | holder_variables(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError as error:
        raise OutsideError(
            f"{title}: cannot run {program}: {error.strerror}",
            hint=_next_step(program, error),
            code="missing-program",
        ) from None
    return done.returncode, done.stdout.decode(errors="replace").replace("\r\n", "\n")


def _locate(program: str, cwd: Path) -> str:
    # Left alone, Windows would start a relative path from our own folder, and miss `.cmd` files.
    path = str(cwd / program) if "/" in program or os.sep in program else program
    return (shutil.which(path) or path) if os.name == "nt" else path


def _next_step(program: str, error: OSError) -> str:
    if not isinstance(error, FileNotFoundError):
        return "Make it executable, or name its interpreter first."
    if " " in program:
        return "There is no shell: give the program and each argument as a string of its own."
    return "Install it on PATH, or give its path from the project's folder."
