"""Compare arguments with a program's parameters.

XLA's own check is of sizes in bytes, so it takes an int32 for a float32 without a word.
"""

import re
from collections.abc import Sequence

from pjrt_vendor.core.encoding import decode, encode
from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.wording import plural
from pjrt_vendor.diagnose.arrays.array import Array
from pjrt_vendor.diagnose.arrays.elements import bad_argument

_BYTECODE = b"ML\xefR"
#: A layout, which is kept, or any other string, or a comment.
_NOISE = re.compile(r'("\{[0-9,]*\}")|"(?:[^"\\\n]|\\.)*"|//.*')
_LAYOUT = re.compile(r'layout_mode\s*=\s*"\{([0-9,]*)\}"')
_MAIN = re.compile(r"func\.func\s+(?:public\s+)?@main\s*\(")
_STATIC_TENSOR = re.compile(r"\s*tensor<((?:[0-9]+x)*(?:complex<\w+>|\w+))>")


def checked_program(program: bytes, arguments: Sequence[tuple[str, Array]]) -> bytes:
    """The program as a plugin takes it. `arguments` come with what to call them.

    Bytecode, and text whose @main cannot be read, are left to the plugin to judge.
    """
    if program.startswith(_BYTECODE):
        return program
    try:
        text = decode(program)
    except UnicodeDecodeError:
        raise UsageError(
            "the program starts like UTF-16 text, but is damaged",
            hint="Save it again as UTF-8.",
            code="bad-program",
        ) from None
    if (parameters := _parameters(text)) is not None:
        _compare(parameters, arguments)
    return encode(text)


def _compare(parameters: Sequence[str], arguments: Sequence[tuple[str, Array]]) -> None:
    if len(parameters) != len(arguments):
        raise UsageError(
            f"the program's @main takes {plural(len(parameters), 'argument')}, "
            f"and got {len(arguments)}",
            hint="Give one array for each parameter, in order.",
            code="bad-argument",
        )
    for parameter, (what, array) in zip(parameters, arguments, strict=True):
        wanted = _STATIC_TENSOR.match(parameter)
        given = "x".join([*map(str, array.shape), array.element.mlir])
        if wanted and wanted[1] != given:
            raise bad_argument(
                what,
                f"it is {array!r}, a tensor<{given}>, and @main takes a tensor<{wanted[1]}>",
                "Convert or reshape it.",
            )
        layout = _LAYOUT.search(parameter)
        if layout and layout[1] != ",".join(map(str, reversed(range(len(array.shape))))):
            raise bad_argument(
                what, "@main takes it in a layout that is not row-major", "Drop its layout_mode."
            )


def _parameters(program: str) -> list[str] | None:
    text = _NOISE.sub(r"\1", program)
    if not (main := _MAIN.search(text)):
        return None
    depth, start = 1, main.end()
    for bracket in re.compile("[()]").finditer(text, start):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            return re.split(r"%[\w$.-]+\s*:", text[start : bracket.start()])[1:]
    return None
