"""Read NumPy's `.npy` files, without NumPy."""

import ast
import math
import re
import sys
import warnings

from pjrt_vendor.diagnose.arrays.array import Array
from pjrt_vendor.diagnose.arrays.elements import ELEMENT_TYPES, bad_argument
from pjrt_vendor.diagnose.arrays.strides import MAX_RANK, to_row_major

_MAGIC = b"\x93NUMPY"
#: NumPy's letter for each of DLPack's type codes that it has.
_LETTERS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_BY_DESCRIPTION = {f"{_LETTERS[e.code]}{e.size}": e for e in ELEMENT_TYPES if e.code in _LETTERS}
_NATIVE = "<" if sys.byteorder == "little" else ">"


def read_npy(content: bytes, what: str) -> Array:
    try:
        description, is_fortran, shape, data = _parts(content)
    except (ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError):
        raise bad_argument(
            what, "it is not a .npy file", "Write it with numpy.save, one array to a file."
        ) from None
    element = _BY_DESCRIPTION.get(re.sub(f"^[{_NATIVE}|=]", "", description))
    if element is None:
        raise bad_argument(
            what,
            f"its dtype is {description}",
            "Save booleans, integers, floats or complex numbers, in this machine's byte order.",
        )
    if len(data) != (size := math.prod(shape) * element.size):
        raise bad_argument(what, f"it holds {len(data)} bytes of {size}", "Save it again.")
    if is_fortran:
        data = to_row_major(data, shape, range(len(shape)), element.size)
    return Array(element, shape, data)


def _parts(content: bytes) -> tuple[str, bool, tuple[int, ...], bytes]:
    if not content.startswith(_MAGIC):
        raise ValueError
    start = 10 if content[6] == 1 else 12
    end = start + int.from_bytes(content[8:start], "little")
    with warnings.catch_warnings(action="ignore"):
        header = ast.literal_eval(content[start:end].decode())
    shape = tuple(header["shape"])
    if len(shape) > MAX_RANK or not all(type(extent) is int and extent >= 0 for extent in shape):
        raise ValueError
    return str(header["descr"]), bool(header["fortran_order"]), shape, content[end:]
