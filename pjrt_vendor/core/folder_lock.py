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


@contextmanager
def hold(root: Path, session: Session) -> Iterator[None]:
    """The system releases either kind of lock when its process dies, so none goes stale."""
    key = sha256(os.fsencode(root.resolve()))[:16]
    # The programs that the config names inherit this, and so can tell who they would wait for.
    holder, own = f"PJRT_VENDOR_HOLDER_{key.upper()}", str(os.getpid())

    def before_waiting() -> None:
        if os.environ.get(holder, own) != own:
            raise ConfigError(
                "this command would wait for ever for the pjrt-vendor command that started it",
                hint="Keep it out of what [[validate]] and [[bindings]] run.",
            )
        session.note("waiting for another pjrt-vendor command in this project to finish")

    with ExitStack() as stack:
        if not _lock_folder(root, before_waiting, stack):
            _lock_file(key, before_waiting, stack)
        os.environ[holder] = own
        stack.callback(os.environ.pop, holder, None)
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
