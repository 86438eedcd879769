"""Stop work that nobody waits for any more: a background thread, or a child process."""

import contextlib
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen

_thread = threading.local()


class CancelledError(Exception):
    """Unwinds a cancelled thread, as `KeyboardInterrupt` does the main one."""


def cancel_with(event: threading.Event) -> None:
    """Tie the calling thread to `event`, which cancels it."""
    _thread.cancelled = event


def pause(seconds: float = 0) -> None:
    """Sleep, but raise `CancelledError` as soon as the calling thread is cancelled."""
    if getattr(_thread, "cancelled", threading.Event()).wait(seconds):
        raise CancelledError


def stop_process_tree(process: "Popen[bytes]") -> None:
    """End a program and all that it started."""
    import subprocess

    import psutil

    family = []
    with contextlib.suppress(psutil.Error):
        if process.returncode is None:
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children(recursive=True)]
    # Asked politely first, a password prompt turns the terminal's echo back on.
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with contextlib.suppress(psutil.Error):
                end(member)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=1)
