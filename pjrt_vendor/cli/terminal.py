"""Results to stdout; progress, warnings and errors to stderr."""

import json
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

import typer

from pjrt_vendor.core.errors import VendorError
from pjrt_vendor.core.session import Advance, Session
from pjrt_vendor.core.text import redact

if TYPE_CHECKING:
    from rich.progress import Progress

#: Text, or text and its style: `bold`, `dim` or a colour.
Span = str | tuple[str, str]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Terminal(Session):
    """Plain lines skip rich, whose import would take a fifth of the time of `check`."""

    def __init__(
        self,
        *,
        as_json: bool = False,
        offline: bool = False,
        quiet: bool = False,
        verbose: bool = False,
    ) -> None:
        super().__init__(offline=offline)
        self.as_json = as_json
        self.quiet = quiet
        self.verbose = verbose
        self.warnings: list[str] = []
        self._bars: Progress | None = None
        self._bars_mutex = threading.Lock()

    def data(self, result: Mapping[str, object]) -> None:
        """The result for programs, printed with --json alone. Call it once."""
        if self.as_json:
            typer.echo(json.dumps({**result, "warnings": self.warnings}, indent=2, default=str))

    def line(self, *spans: Span, even_if_quiet: bool = False) -> None:
        """A line of the result for people. --json and -q hide it."""
        if not self.as_json and (even_if_quiet or not self.quiet):
            _print(spans, sys.stdout)

    def value(self, text: str) -> None:
        """A line that scripts read, such as a path. It is printed as it is, even with -q."""
        if not self.as_json:
            sys.stdout.buffer.write(os.fsencode(text + "\n"))
            sys.stdout.buffer.flush()

    def rows(self, rows: Iterable[Sequence[Span]], indent: int = 0) -> None:
        """Lines in aligned columns. On a terminal the last column wraps under itself."""
        table = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
        widths = [max(len(text) for text, _ in column) for column in zip(*table, strict=True)]
        for *cells, (last, style) in table:
            padded = [(text.ljust(widths[n] + 2), look) for n, (text, look) in enumerate(cells)]
            margin = indent + sum(len(text) for text, _ in padded)
            self.line(" " * indent, *padded, (_wrap(last, margin, sys.stdout), style))

    def warn(self, message: str) -> None:
        self.warnings.append(redact(message))
        self._aside("warning", "yellow", message)

    def note(self, message: str) -> None:
        if not self.quiet:
            self._aside("note", "cyan", message)

    def detail(self, message: str) -> None:
        if self.verbose:
            self._aside("step", "dim", message)

    def fail(self, error: VendorError) -> None:
        message, hint = redact(error.message), redact(error.hint)
        self.data(
            {**error.details, "error": {"code": error.code, "message": message, "hint": hint}}
        )
        self._aside("error", "red", message)
        if hint:
            self._aside("hint", "cyan", hint)

    @contextmanager
    def progress(
        self, title: str, total: int | None = None, *, in_bytes: bool = False
    ) -> Iterator[Advance]:
        if self.quiet or not sys.stderr.isatty():
            self.note(title)
            yield lambda amount: None
            return
        from pjrt_vendor.cli.bars import start_bars

        with self._bars_mutex:
            bars = self._bars = self._bars or start_bars()
            task = bars.add_task(_inert(redact(title)), total=total, in_bytes=in_bytes)
        try:
            yield lambda amount: bars.advance(task, amount)
        finally:
            with self._bars_mutex:
                bars.remove_task(task)
                if not bars.tasks:
                    bars.stop()
                    self._bars = None

    def _aside(self, label: str, style: str, message: str) -> None:
        # Only the first line is prose. The rest are lists and other programs' output.
        first, *rest = redact(message).split("\n")
        text = "\n  ".join([_wrap(first, len(label) + 2, sys.stderr), *rest])
        _print([(f"{label}:", style), f" {text}"], sys.stderr)


def _inert(text: str) -> str:
    """Text from outside must not steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def _wrap(text: str, margin: int, stream: TextIO) -> str:
    """Pipes get whole lines, for grep."""
    lines = text.split("\n")
    if stream.isatty() and (width := typer.get_terminal_size().columns - margin) >= 24:
        from textwrap import wrap

        lines = [
            part
            for line in lines
            for part in wrap(line, width, break_long_words=False, break_on_hyphens=False) or [""]
        ]
    return ("\n" + " " * margin).join(lines)


def _print(spans: Sequence[Span], stream: TextIO) -> None:
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    parts = []
    for span in spans:
        text, style = (span, "") if isinstance(span, str) else span
        text = _inert(text)
        if colour and style and text:
            weight = style in ("bold", "dim")
            text = typer.style(
                text,
                None if weight else style,
                bold=style == "bold" or None,
                dim=style == "dim" or None,
            )
        parts.append(text)
    typer.echo("".join(parts).rstrip(), file=stream)
