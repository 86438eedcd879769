"""The program that `doctor` runs: its own, or the user's."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pjrt_vendor.diagnose.arrays.array import Array
from pjrt_vendor.diagnose.arrays.elements import element_for
from pjrt_vendor.diagnose.arrays.npy import read_npy
from pjrt_vendor.diagnose.arrays.signature import checked_program


@dataclass(frozen=True)
class Program:
    name: str
    code: bytes
    arguments: Sequence[Array]
    #: None for the user's own.
    expected: Sequence[Array] | None = None


def _floats(shape: tuple[int, ...], *values: float) -> Array:
    return Array(element_for("F32", ""), shape, struct.pack(f"{len(values)}f", *values))


#: The numbers are exact even where a device multiplies in bfloat16.
BUILT_IN = Program(
    "a matrix product",
    b"""
    func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x2xf32>) -> tensor<2x2xf32> {
      %product = "stablehlo.dot"(%a, %b) : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
      return %product : tensor<2x2xf32>
    }
    """,
    [_floats((2, 3), 1, 2, 3, 4, 5, 6), _floats((3, 2), 7, 8, 9, 10, 11, 12)],
    [_floats((2, 2), 58, 64, 139, 154)],
)


def read_program(folder: Path, path: Path, argument_paths: Sequence[Path]) -> Program:
    """The user's own program and its arguments. Relative paths count from `folder`."""
    named = [
        (str(file), read_npy((folder / file).read_bytes(), str(file))) for file in argument_paths
    ]
    code = checked_program((folder / path).read_bytes(), named)
    return Program(path.name, code, [array for _, array in named])
