"""Apply a patch with no fuzz, and make one."""

from collections.abc import Sequence

from pjrt_vendor.core.encoding import decode, encode
from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.vendoring.edits.unified_diff import (
    Hunk,
    Patch,
    format_patch,
    parse_patch,
    split_lines,
)


class HunkError(Exception):
    """Says which hunk does not fit, and why."""


def apply_patch(patch: Patch, data: bytes) -> bytes:
    """A hunk whose change is there already is skipped, so a needless patch gives `data` back."""
    lines = split_lines(decode(data))
    result: list[str] = []
    done = 0
    for number, hunk in enumerate(patch.hunks, 1):
        places = _places(hunk.before, lines, hunk.start)
        if _is_there_already(hunk, lines, places):
            continue
        if len(places) != 1 or places[0] < done:
            raise HunkError(f"hunk {number} ({hunk.header}) {_why_not(hunk, lines, places)}")
        result += [*lines[done : places[0]], *hunk.after]
        done = places[0] + len(hunk.before)
    return encode("".join([*result, *lines[done:]])) if result or done else data


def try_patch(patch: Patch, data: bytes) -> bytes | None:
    try:
        return apply_patch(patch, data)
    except HunkError:
        return None


def make_patch(path: str, old: bytes, new: bytes, description: str = "") -> bytes:
    """A patch that turns `old` into `new`, which must differ from it."""
    # In a run of equal lines, a short hunk can look as if it had been applied.
    for context in (3, len(old)) if decode(old) != decode(new) else ():
        patch = format_patch(path, decode(old), decode(new), description, context)
        if try_patch(parse_patch(path, patch), old) == new:
            return patch
    raise FindingError(
        f"no patch can hold the edit to {path}: its line ends are neither LF nor CRLF",
        hint="Remove the stray carriage returns, or delete the file to have it written afresh.",
        code="bad-patch",
    )


def _places(wanted: Sequence[str], lines: list[str], stated: int) -> list[int]:
    """The stated place if the lines are there, or else every place where they are."""
    block = list(wanted)
    if stated <= len(lines) and lines[stated : stated + len(block)] == block:
        return [stated]
    return [
        at
        for at, line in enumerate(lines)
        if block and line == block[0] and lines[at : at + len(block)] == block
    ]


def _is_there_already(hunk: Hunk, lines: list[str], places: list[int]) -> bool:
    size = len(hunk.after)
    if places:
        # An insertion with context on one side only still fits once it has been made.
        if len(places) > 1 or size <= len(hunk.before):
            return False
        start = places[0] - (size - len(hunk.before) if hunk.ends_with_context else 0)
        one_sided = not (hunk.starts_with_context and hunk.ends_with_context)
        return one_sided and start >= 0 and tuple(lines[start : start + size]) == hunk.after
    # With no context on one side, only the file's edge shows that a removed line is really gone.
    adds_lines = not set(hunk.after) <= set(hunk.before)
    found = [
        at
        for at in _places(hunk.after, lines, hunk.start)
        if (adds_lines or hunk.starts_with_context or at == 0)
        and (adds_lines or hunk.ends_with_context or at + size == len(lines))
    ]
    return len(found) == 1


def _why_not(hunk: Hunk, lines: list[str], places: list[int]) -> str:
    if len(places) > 1:
        return f"fits in {len(places)} places, and not at the line that it states"
    if places:
        return "overlaps or precedes the hunk before it"
    absent = next((line for line in hunk.before if line not in lines), None)
    if absent is None:
        return "does not fit: its lines are not together in the file"
    return f"does not fit: the file has no line {absent.removesuffix(chr(10))!r}"
