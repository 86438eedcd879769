"""Strided memory, copied into row-major order by the interpreter's own routine."""

import ctypes
import math
from collections.abc import Sequence

_Sizes = ctypes.POINTER(ctypes.c_ssize_t)
MAX_RANK = 64


class _Buffer(ctypes.Structure):
    """`Py_buffer`, which is part of the stable ABI."""

    _fields_ = (
        ("buf", ctypes.c_void_p),
        ("obj", ctypes.c_void_p),
        ("len", ctypes.c_ssize_t),
        ("itemsize", ctypes.c_ssize_t),
        ("readonly", ctypes.c_int),
        ("ndim", ctypes.c_int),
        ("format", ctypes.c_char_p),
        ("shape", _Sizes),
        ("strides", _Sizes),
        ("suboffsets", _Sizes),
        ("internal", ctypes.c_void_p),
    )


_to_contiguous = ctypes.PYFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(_Buffer), ctypes.c_ssize_t, ctypes.c_char
)(("PyBuffer_ToContiguous", ctypes.pythonapi))


def row_major_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def gather(address: int, shape: Sequence[int], strides: Sequence[int], item_size: int) -> bytes:
    """Copy strided memory to row-major bytes. `strides` count elements, and may be 0 or less."""
    size = math.prod(shape) * item_size
    if not size:
        return b""
    sizes = ctypes.c_ssize_t * len(shape)
    view = _Buffer(buf=address, len=size, itemsize=item_size, ndim=len(shape), format=b"B")
    view.shape, view.strides = sizes(*shape), sizes(*(step * item_size for step in strides))
    copy = ctypes.create_string_buffer(size)
    _to_contiguous(copy, view, size, b"C")
    return copy.raw


def to_row_major(data: bytes, shape: Sequence[int], order: Sequence[int], item_size: int) -> bytes:
    """Reorder dense `data`, whose axes `order` lists from the one that varies fastest."""
    faster = (order[: order.index(axis)] for axis in range(len(shape)))
    strides = [math.prod(shape[axis] for axis in axes) for axes in faster]
    address = ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0
    return gather(address, shape, strides, item_size)
