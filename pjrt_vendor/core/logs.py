"""Show the ends of a program's log, without reading the whole of it."""

import re
from pathlib import Path

_BYTES_PER_LINE = 300
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")


def as_text(output: bytes) -> str:
    return _COLOUR.sub("", output.decode(errors="replace")).replace("\r\n", "\n")


def head(log: Path, lines: int) -> str:
    with log.open("rb") as file:
        return "\n".join(as_text(file.read(lines * _BYTES_PER_LINE)).splitlines()[:lines])


def tail(log: Path, lines: int = 25) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - lines * _BYTES_PER_LINE, 0))
        text = as_text(file.read(lines * _BYTES_PER_LINE))
    return "\n".join(text.rstrip().splitlines()[-lines:])
