"""Run git, through GitPython."""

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
    try:
        import git
    except ImportError:
        raise OutsideError(
            "git is not installed, or cannot be run", hint="Put git on PATH.", code="git"
        ) from None

    process = git.Git().execute(
        [git.Git.GIT_PYTHON_GIT_EXECUTABLE, *map(str, args)],
        istream=subprocess.PIPE,
        as_process=True,
        env=env,
    )
    out, err = process.communicate(stdin)
    return GitResult(process.returncode, out, err.decode(errors="replace").strip())
