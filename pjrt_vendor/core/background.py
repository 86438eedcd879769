"""Threads that work ahead of the main one, and never hold up its exit."""

import threading
from concurrent.futures import ThreadPoolExecutor

from pjrt_vendor.core.cancellation import cancel_with


class Background(ThreadPoolExecutor):
    """An executor that, when its `with` block ends, cancels what is unfinished.

    Python delivers Ctrl-C to the main thread alone. A plain executor would then wait for a
    thread whose git is stuck on the network.
    """

    def __init__(self, max_workers: int = 4) -> None:
        self._cancelled = threading.Event()
        super().__init__(max_workers, initializer=cancel_with, initargs=(self._cancelled,))

    def __exit__(self, *exception: object) -> None:
        self._cancelled.set()
        self.shutdown(cancel_futures=True)
