"""Run git as a child process, within limits, and leave none of its processes behind."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from pjrt_vendor.core.cancellation import pause, stop_process_tree
from pjrt_vendor.core.errors import OutsideError

if TYPE_CHECKING:
    from subprocess import Popen

OUTPUT_LIMIT = 500_000_000
MESSAGE_LIMIT = 20_000_000
_MESSAGE_TAIL = 16_000
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class GitResult:
    status: int
    out: bytes
    #: The end of git's messages.
    err: str


class StalledError(OutsideError):
    """Git printed nothing for longer than it was allowed to."""


def run_git(
    *args: str | Path,
    stdin: bytes = b"",
    env: Mapping[str, str | None] | None = None,
    stall_seconds: float = float("inf"),
) -> GitResult:
    """Run git to its end. `env` adds to our environment, and None there removes a variable."""
    # Plain `check` imports this module and seldom runs git, so it is spared these.
    import subprocess
    import tempfile

    pause()
    # Callers tell git's failures apart by their English wording.
    variables = {**os.environ, "LC_ALL": "C", "LANGUAGE": "C", **(env or {})}
    # Unlike pipes, files need no reader, and an ssh master that outlives git cannot block us.
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        given.write(stdin)
        given.seek(0)
        try:
            process = subprocess.Popen(
                ["git", *args],
                stdin=given,
                stdout=out,
                stderr=err,
                env={name: value for name, value in variables.items() if value is not None},
            )
        except OSError as error:
            raise OutsideError(
                f"git is not installed, or cannot be run: {error.strerror}",
                hint="Put git on PATH.",
                code="git",
            ) from None
        # Git stays in our process group, so that a password prompt can use the terminal.
        try:
            _watch(process, out, err, stall_seconds)
        except BaseException:
            stop_process_tree(process)
            raise
        out.seek(0)
        err.seek(max(_size(err) - _MESSAGE_TAIL, 0))
        return GitResult(process.wait(), out.read(), err.read().decode(errors="replace").strip())


def _watch(process: "Popen[bytes]", out: IO[bytes], err: IO[bytes], stall_seconds: float) -> None:
    """Return when git has ended. Raise if it stalls or floods, or this thread is cancelled."""
    # `Popen.wait` with a timeout would notice the end up to 50 ms late; joining a thread does not.
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    # Polls are counted, since by the clock a suspended job would seem to have stalled.
    printed = idle_polls = 0
    while True:
        waiter.join(_POLL_SECONDS)
        for stream, limit in ((out, OUTPUT_LIMIT), (err, MESSAGE_LIMIT)):
            if _size(stream) > limit:
                raise OutsideError(
                    f"git printed more than its limit of {limit // 10**6} MB",
                    hint="Check the repository's URL, and that no root matches very large files.",
                    code="git",
                )
        if not waiter.is_alive():
            return
        pause()
        size = _size(out) + _size(err)
        printed, idle_polls = size, idle_polls + 1 if size == printed else 0
        if idle_polls * _POLL_SECONDS > stall_seconds:
            raise StalledError(f"git made no progress for {stall_seconds:g} s", code="git")


def _size(stream: IO[bytes]) -> int:
    return os.fstat(stream.fileno()).st_size
