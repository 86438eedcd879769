"""An array that owns its bytes."""

from dataclasses import dataclass

from pjrt_vendor.diagnose.arrays import dlpack
from pjrt_vendor.diagnose.arrays.elements import ElementType


@dataclass(frozen=True, repr=False)
class Array:
    """A result of a program. Give it to `numpy.from_dlpack` or its like, any number of times."""

    element: ElementType
    shape: tuple[int, ...]
    #: Row-major, in this machine's byte order.
    data: bytes

    @property
    def dtype(self) -> str:
        return self.element.name

    def __repr__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU, 0

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device not in (None, self.__dlpack_device__()) or copy is False:
            raise BufferError("a result can only be copied, and only to the host")
        versioned = max_version is not None and max_version[0] >= 1
        return dlpack.export(self.element, self.shape, self.data, versioned=versioned)
