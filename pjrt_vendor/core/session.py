"""One run of a command: its folder, whether it may go online, and where its messages go."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

Advance = Callable[[int], None]


class Session:
    """Says nothing. The command line's `Terminal` overrides the methods to print."""

    def __init__(self, *, offline: bool = False) -> None:
        self.offline = offline

    @cached_property
    def folder(self) -> Path:
        """Where the command was started. No other code asks for the current folder."""
        return Path.cwd()

    def warn(self, message: str) -> None:
        """Something that the user should act on. Shown even with -q."""

    def note(self, message: str) -> None:
        """Something that the user should know. Hidden by -q."""

    def detail(self, message: str) -> None:
        """A step of the work. Shown by -v."""

    @contextmanager
    def progress(
        self, title: str, total: int | None = None, *, in_bytes: bool = False
    ) -> Iterator[Advance]:
        """Mark long work. Call the result with each amount done; any thread may."""
        yield lambda amount: None
