"""One writing command per project at a time."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pjrt_vendor.core.errors import ConfigError
from pjrt_vendor.core.file_lock import holding
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.session import Session

_held: set[str] = set()


def holder_variables() -> dict[str, str]:
    """Variables for a child process, which tell it the folders that it must not wait for."""
    return dict.fromkeys(_held, str(os.getpid()))


@contextmanager
def hold(root: Path, session: Session) -> Iterator[None]:
    """Lock a folder. The system releases the lock when its process dies, so none goes stale."""
    key = sha256(os.fsencode(root.resolve()))[:16]
    holder = f"PJRT_VENDOR_HOLDER_{key.upper()}"

    def before_waiting() -> None:
        if holder in os.environ:
            raise ConfigError(
                "this command would wait for ever for the pjrt-vendor command that started it",
                hint="Keep it out of what [[validate]] and [[bindings]] run.",
            )
        session.note("waiting for another pjrt-vendor command in this project to finish")

    with ExitStack() as stack:
        if not _lock_folder(root, before_waiting, stack):
            _lock_file(key, before_waiting, stack)
        _held.add(holder)
        stack.callback(_held.discard, holder)
        yield


def _lock_folder(root: Path, before_waiting: Callable[[], None], stack: ExitStack) -> bool:
    """Lock the folder itself, which leaves no file behind. Windows and NFS cannot."""
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(root, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        before_waiting()
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError:
        return False
    return True


def _lock_file(key: str, before_waiting: Callable[[], None], stack: ExitStack) -> None:
    import tempfile

    path = Path(tempfile.gettempdir()) / f"pjrt-vendor-{key}.lock"
    stack.enter_context(holding(path, before_waiting))
