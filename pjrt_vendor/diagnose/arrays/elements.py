"""The element types, and what each side calls them."""

from typing import NamedTuple

from pjrt_vendor.core.errors import UsageError


class ElementType(NamedTuple):
    name: str
    pjrt: str
    mlir: str
    #: DLPack's type code.
    code: int
    size: int


_FLOAT8 = ("E3M4", "E4M3", "E4M3B11FNUZ", "E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ", "E8M0FNU")
ELEMENT_TYPES = (
    *(ElementType(f"int{n}", f"S{n}", f"i{n}", 0, n // 8) for n in (8, 16, 32, 64)),
    *(ElementType(f"uint{n}", f"U{n}", f"ui{n}", 1, n // 8) for n in (8, 16, 32, 64)),
    *(ElementType(f"float{n}", f"F{n}", f"f{n}", 2, n // 8) for n in (16, 32, 64)),
    ElementType("bfloat16", "BF16", "bf16", 4, 2),
    *(ElementType(f"complex{n}", f"C{n}", f"complex<f{n // 2}>", 5, n // 8) for n in (64, 128)),
    ElementType("bool", "PRED", "i1", 6, 1),
    *(
        ElementType(f"float8_{kind.lower()}", f"F8{kind}", f"f8{kind}", code, 1)
        for code, kind in enumerate(_FLOAT8, start=7)
    ),
)


def element_for(pjrt: str, what: str) -> ElementType:
    for element in ELEMENT_TYPES:
        if element.pjrt == pjrt:
            return element
    raise UsageError(
        f"{what} has the element type {pjrt}, which cannot be read back",
        hint="Convert it in the program to a type of 8 bits or more.",
        code="bad-program",
    )


def bad_argument(what: str, why: str, hint: str = "") -> UsageError:
    return UsageError(f"{what} cannot be passed: {why}", hint=hint, code="bad-argument")
