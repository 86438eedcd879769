"""DLPack capsules, read and written with ctypes. Both ways copy."""

import ctypes
import sys
import threading
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p, py_object
from typing import Any

from pjrt_vendor.diagnose.arrays.elements import ELEMENT_TYPES, ElementType, bad_argument
from pjrt_vendor.diagnose.arrays.strides import gather, row_major_strides

CPU = 1
#: Also host memory that CUDA or ROCm has pinned.
_HOST_DEVICES = (CPU, 3, 11)
_PLAIN, _VERSIONED = b"dltensor", b"dltensor_versioned"
_ALIGNMENT = 256
_IS_COPIED = 2


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Managed(ctypes.Structure):
    _fields_ = (("tensor", _Tensor), ("context", c_void_p), ("deleter", c_void_p))


class _ManagedVersioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


def _python(name: str, result: Any, *parameters: Any) -> Any:
    # A prototype of our own: those on `ctypes.pythonapi` are shared with every other library.
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_is_named = _python("PyCapsule_IsValid", c_int, py_object, c_char_p)
_pointer_in = _python("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
_new_capsule = _python("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
_allocate = _python("PyMem_RawCalloc", c_void_p, ctypes.c_size_t, ctypes.c_size_t)
_free = _python("PyMem_RawFree", None, c_void_p)
_FREE = ctypes.cast(ctypes.pythonapi.PyMem_RawFree, c_void_p).value
#: The capsules that `export` made and no consumer has yet been seen to take, by their blocks.
_unclaimed: dict[int, object] = {}
_unclaimed_lock = threading.Lock()


def read(array: Any, what: str) -> tuple[ElementType, tuple[int, ...], bytes]:
    """Copy an array. The capsule stays unconsumed, so its own destructor frees the tensor."""
    capsule = _capsule_of(array, what)
    if _is_named(capsule, _VERSIONED):
        managed = _ManagedVersioned.from_address(_pointer_in(capsule, _VERSIONED))
        if managed.major != 1:
            raise bad_argument(what, f"it speaks DLPack {managed.major}, not 1")
        tensor = managed.tensor
    elif _is_named(capsule, _PLAIN):
        tensor = _Managed.from_address(_pointer_in(capsule, _PLAIN)).tensor
    else:
        raise bad_argument(what, "its __dlpack__ returns no unused DLPack capsule")
    if tensor.device_type not in _HOST_DEVICES:
        raise bad_argument(
            what, f"it is on a device (DLPack type {tensor.device_type})", "Copy it to the host."
        )
    kind = (tensor.code, tensor.bits, tensor.lanes)
    element = next(
        (known for known in ELEMENT_TYPES if kind == (known.code, 8 * known.size, 1)), None
    )
    if element is None:
        raise bad_argument(
            what, "DLPack's type {}, of {} bits and {} lanes, is unknown".format(*kind)
        )
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = tensor.strides[: tensor.ndim] if tensor.strides else row_major_strides(shape)
    start = (tensor.data or 0) + tensor.byte_offset
    return element, shape, gather(start, shape, strides, element.size)


def _capsule_of(array: Any, what: str) -> object:
    if not hasattr(array, "__dlpack__"):
        raise bad_argument(
            what, f"a {type(array).__name__} has no __dlpack__", "Wrap it in numpy.asarray(...)."
        )
    try:
        # PyTorch can hold a view's conjugation or sign as a flag, which DLPack cannot carry.
        for resolve in ("resolve_conj", "resolve_neg"):
            if hasattr(array, resolve):
                array = getattr(array, resolve)()
        try:
            # Only a versioned capsule can carry a read-only array.
            return array.__dlpack__(max_version=(1, 0))
        except TypeError:
            return array.__dlpack__()
    # Each library refuses with errors of its own.
    except Exception as error:
        raise bad_argument(what, str(error)) from error


def export(element: ElementType, shape: Sequence[int], data: bytes, *, versioned: bool) -> object:
    """A capsule whose tensor, shape and data are one block, which C's `free` can delete.

    Python callbacks would crash at exit and swallow a consumer's exception, so there are none.
    A capsule that is dropped unconsumed is freed by the next call.
    """
    _free_abandoned()
    layout: Any = _ManagedVersioned if versioned else _Managed
    sizes = c_int64 * len(shape)
    header_size = ctypes.sizeof(layout) + 2 * ctypes.sizeof(sizes)
    if not (block := _allocate(1, header_size + _ALIGNMENT + len(data))):
        raise MemoryError
    managed = layout.from_address(block)
    managed.deleter = _FREE
    if versioned:
        managed.major, managed.flags = 1, _IS_COPIED
    extents, strides = (sizes * 2).from_address(block + ctypes.sizeof(layout))
    extents[:], strides[:] = [*shape], [*row_major_strides(shape)]
    start = block + header_size
    start += -start % _ALIGNMENT
    ctypes.memmove(start, data, len(data))
    managed.tensor = _Tensor(
        start, CPU, 0, len(shape), element.code, 8 * element.size, 1, extents, strides
    )
    capsule = _new_capsule(block, _VERSIONED if versioned else _PLAIN, None)
    with _unclaimed_lock:
        _unclaimed[block] = capsule
    return capsule


def _free_abandoned() -> None:
    with _unclaimed_lock:
        for block in list(_unclaimed):
            # Two references are the dict's and the argument's: nobody else has the capsule.
            if sys.getrefcount(_unclaimed[block]) <= 2:
                capsule = _unclaimed.pop(block)
                # A consumer renames it, and then frees the block itself.
                if _is_named(capsule, _PLAIN) or _is_named(capsule, _VERSIONED):
                    _free(block)
