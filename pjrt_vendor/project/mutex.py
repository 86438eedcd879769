"""One writing command per project at a time."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pjrt_vendor.core.session import Session
from pjrt_vendor.core.text import sha256

_WAITING = "waiting for another pjrt-vendor command in this project to finish"


@contextmanager
def hold(root: Path, session: Session) -> Iterator[None]:
    """The system releases either kind of lock when its process dies, so none goes stale."""
    with ExitStack() as stack:
        if not _lock_folder(root, session, stack):
            _lock_file(root, session, stack)
        yield


def _lock_folder(root: Path, session: Session, stack: ExitStack) -> bool:
    """Lock the folder itself, which leaves no file behind. Windows and NFS cannot."""
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(root, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        session.note(_WAITING)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError:
        return False
    return True


def _lock_file(root: Path, session: Session, stack: ExitStack) -> None:
    import tempfile

    from filelock import FileLock, Timeout

    name = f"pjrt-vendor-{sha256(os.fsencode(root.resolve()))[:16]}.lock"
    lock = FileLock(Path(tempfile.gettempdir()) / name)
    try:
        stack.enter_context(lock.acquire(blocking=False))
    except Timeout:
        session.note(_WAITING)
        stack.enter_context(lock.acquire())
