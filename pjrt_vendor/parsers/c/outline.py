"""Cut preprocessed C into declarations and find what each one names, without parsing it."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from pjrt_vendor.parsers.c.preprocess import PARENTHESES
from pjrt_vendor.parsers.errors import UnreadableHeaderError

_CXX = re.compile(r"(?:class|namespace|static_assert|_Static_assert|template|using)\b")
_INT_SIZED_ENUM = re.compile(r"enum\s+(?:class\s+)?(\w+)\s*(?::\s*(?:int|u?int32_t)\s*)?(?=\{)")
_ALIGNED_STRUCT = re.compile(r"struct _Alignas\( ?(\d+) ?\) (\w+) ?\{ ?([\w ]+) (\w+)(,?)")
#: Until 2023, the size of each struct was a constant variable.
_SIZE_VARIABLE = re.compile(r"^(?:static )?const size_t (\w+ ?=.*)")
_EXPORT = re.compile(r'__attribute__ ?\(\(visibility\("\w+"\)\)\)')
_BLOCK_HEAD = re.compile(r"\bnamespace\b|\)\s*$")
_TAG = re.compile(r"\b(?:struct|union|enum) \w+")
_DEFINED_TAG = re.compile(rf"({_TAG.pattern}) ?\{{")
_ENUM_BODY = re.compile(r"\benum\b ?\w* ?(\{[^{}]*)")
_NAME_IN_PARENTHESES = re.compile(
    rf"\((?:[ *]|const\b)*(\w+) ?(?:\[[^]]*\] ?|{PARENTHESES} ?)*\)(?= ?[(\[])"
)
_NOT_A_NAME = re.compile(rf"\{{.*\}}|{PARENTHESES}|\[[^]]*\]|{_TAG.pattern}|\b(?:enum|struct)\b")


class Outline(NamedTuple):
    #: The structs, unions and enums that get a body here, like `struct point`; inner ones first.
    tags: list[str]
    constants: list[str]
    #: The typedefs, or else the functions and variables.
    names: list[str]
    is_typedef: bool


def split(path: str, code: str) -> Iterator[str]:
    """Each declaration on one line. Function bodies and C++ are left out."""
    code = re.sub(r'extern\s*"C"\s*\{?', " ", _EXPORT.sub(" ", code))
    code = _INT_SIZED_ENUM.sub(r"enum \1 ", code)
    start = depth = opened = 0
    for mark in re.finditer(r"[{};]", code):
        if mark[0] == "{":
            opened = opened if depth else mark.start()
            depth += 1
        elif mark[0] == "}":
            if not depth or (depth == 1 and _BLOCK_HEAD.search(code, start, opened)):
                start = mark.end()
            depth = max(depth - 1, 0)
        elif not depth:
            text = " ".join(code[start : mark.start()].split())
            start = mark.end()
            if text and not _CXX.match(text):
                text = _SIZE_VARIABLE.sub(r"enum { \1 }", text)
                yield _ALIGNED_STRUCT.sub(_align_first_field, text.replace("::", "__"))
    if rest := " ".join(code[start:].split()):
        raise UnreadableHeaderError(path, f"it ends in the middle of `{rest[:60]}`")


def _align_first_field(match: re.Match[str]) -> str:
    """Compilers let a struct be aligned. Standard C says the same of its first field."""
    alignment, tag, type_, field, more = match.groups()
    return f"struct {tag} {{ _Alignas({alignment}) {type_} {field}" + f"; {type_}" * bool(more)


@functools.cache
def outline(declaration: str) -> Outline:
    constants = [
        name
        for body in _ENUM_BODY.findall(declaration)
        for name in re.findall(r"[{,] ?(\w+)", re.sub(PARENTHESES, "", body))
    ]
    outer = _NOT_A_NAME.sub(" ", _NAME_IN_PARENTHESES.sub(r" \1", declaration))
    return Outline(
        tags=_DEFINED_TAG.findall(declaration)[::-1],
        constants=constants,
        names=re.findall(r"(\w+) *(?:,|$)", outer),
        is_typedef=declaration.startswith("typedef "),
    )
