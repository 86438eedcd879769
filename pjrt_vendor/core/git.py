"""Run git as a child process."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pjrt_vendor.core.errors import OutsideError


@dataclass(frozen=True)
class GitResult:
    status: int
    out: bytes
    err: str


def run_git(
    *args: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> GitResult:
    # Callers tell git's failures apart by their English wording.
    env = {**os.environ, "LC_ALL": "C", "LANGUAGE": "C", **(env or {})}
    try:
        done = subprocess.run(["git", *args], input=stdin, capture_output=True, env=env)
    except OSError:
        raise OutsideError(
            "git is not installed, or cannot be run", hint="Put git on PATH.", code="git"
        ) from None
    return GitResult(done.returncode, done.stdout, done.stderr.decode(errors="replace").strip())
