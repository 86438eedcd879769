"""The text of a patch: one file's unified diff, with any description above it."""

import codecs
import difflib
import re
from dataclasses import dataclass

from pjrt_vendor.core.encoding import decode, encode
from pjrt_vendor.core.errors import FindingError

_HUNK_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_TOOL_HEADER = re.compile(
    r"diff -|index [0-9a-f]+\.\.|Index: \S+$|={67}$"
    r"|(old|new) mode \d|similarity index \d|rename (from|to) \S+$"
)
_NO_NEWLINE = "\\ No newline at end of file\n"


@dataclass(frozen=True)
class Hunk:
    header: str
    #: Where `before` starts in the file that the patch was made from, counting from 0.
    start: int
    before: tuple[str, ...]
    after: tuple[str, ...]
    starts_with_context: bool
    ends_with_context: bool


@dataclass(frozen=True)
class Patch:
    description: str
    #: The paths in the `+++` and `---` lines, as written.
    paths: tuple[str, str]
    hunks: tuple[Hunk, ...]


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this leaves form feeds and the like within their line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def parse_patch(name: str, data: bytes) -> Patch:
    text = decode(data)
    lines = split_lines(text if text.endswith("\n") else f"{text}\n")
    first = next((at for at in range(len(lines)) if _starts_file(lines, at)), None)
    if first is None:
        raise _malformed(name, "it holds no unified diff")
    paths = _header_path(lines[first + 1]), _header_path(lines[first])
    if "/dev/null" in paths:
        raise _malformed(name, "it adds or deletes a file, and a patch can only edit one")
    hunks, at = [], first + 2
    while at < len(lines):
        if _starts_file(lines, at) or lines[at].startswith("diff --git "):
            raise _malformed(name, f"line {at + 1} starts a second file; keep one patch per file")
        if lines[at].startswith("@@"):
            hunk, at = _parse_hunk(name, lines, at)
            hunks.append(hunk)
        elif lines[at][0] in "+-" and lines[at].rstrip() != "--":  # That starts a mail's signature.
            raise _malformed(name, f"line {at + 1} lies outside the counts in the @@ line above it")
        else:
            at += 1
    while first and _TOOL_HEADER.match(lines[first - 1]):
        first -= 1
    return Patch("".join(lines[:first]), paths, tuple(hunks))


def format_patch(path: str, old: str, new: str, description: str, context: int) -> bytes:
    # Git ends a name that has a space with a tab.
    name = f"{path}\t" if " " in path else path
    diff = difflib.unified_diff(
        split_lines(old), split_lines(new), f"a/{name}", f"b/{name}", n=context
    )
    lines = (line if line.endswith("\n") else f"{line}\n{_NO_NEWLINE}" for line in diff)
    return encode(description + "".join(lines))


def _starts_file(lines: list[str], at: int) -> bool:
    return [line[:3] for line in lines[at : at + 3]] == ["---", "+++", "@@ "]


def _header_path(line: str) -> str:
    path = line[4:].split("\t")[0].strip()
    if re.fullmatch(r'"([^\\]|\\[0-3][0-7]{2}|\\[\\"])*"', path):
        path = decode(codecs.escape_decode(encode(path[1:-1]))[0])
    # A date follows a tab, unless an editor turned that into spaces.
    return re.sub(r" +\d{4}-\d\d-\d\d \d\d:.*", "", path).replace("\\", "/")


def _parse_hunk(name: str, lines: list[str], at: int) -> tuple[Hunk, int]:
    header = _HUNK_HEADER.match(lines[at])
    if not header:
        raise _malformed(name, f"line {at + 1} is not a hunk header like @@ -1,3 +1,4 @@")
    old_count, new_count = int(header[2] or 1), int(header[3] or 1)
    old_left, new_left = old_count, new_count
    body: list[str] = []
    for at in range(at + 1, len(lines) + 1):  # noqa: B020
        # Editors strip the space from an empty context line.
        line = " \n" if lines[at : at + 1] == ["\n"] else "".join(lines[at : at + 1])
        if line.startswith("\\") and body:
            body[-1] = body[-1].removesuffix("\n")
        elif (old_left > 0 or new_left > 0) and line[:1] in (" ", "-", "+"):
            body.append(line)
            old_left -= line[0] != "+"
            new_left -= line[0] != "-"
        else:
            break
    if at == len(lines) and 0 < old_left == new_left <= 3:
        # They also strip empty lines from the end of the file.
        body += [" \n"] * old_left
    elif old_left or new_left or not body:
        raise _malformed(name, f"the hunk {header[0]} does not have the lines that it counts")
    return Hunk(
        header=header[0],
        start=max(int(header[1]) - bool(old_count), 0),
        before=tuple(line[1:] for line in body if line[0] != "+"),
        after=tuple(line[1:] for line in body if line[0] != "-"),
        starts_with_context=body[0][0] == " ",
        ends_with_context=body[-1][0] == " ",
    ), at


def _malformed(name: str, problem: str) -> FindingError:
    return FindingError(
        f"{name} cannot be read: {problem}",
        hint="Make it with `git diff` or `diff -u`, or edit the vendored file and run "
        "`pjrt-vendor patch`. If that folder is not for XLA's patches, set `dir` in [patches].",
        code="bad-patch",
    )
