"""The checks that load a plugin and run a program on it."""

import re
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pjrt_vendor.core.wording import plural
from pjrt_vendor.diagnose.arrays.array import Array
from pjrt_vendor.diagnose.arrays.elements import element_for
from pjrt_vendor.diagnose.arrays.npy import read_npy
from pjrt_vendor.diagnose.arrays.signature import checked_program
from pjrt_vendor.diagnose.doctor.check import Check
from pjrt_vendor.diagnose.probe import Report
from pjrt_vendor.diagnose.probe_job import NO_HEADER, NO_HEADER_HINT

_MATCH = "For headers that match the plugin, pin its release or commit with `pjrt-vendor upgrade`."
_HINTS = {
    "load": "Download it again, or try another release. `pjrt-vendor inspect` shows what it needs.",
    "client": "Check that the device and its driver are installed, and not in use.",
    "compile": "Check that the program is StableHLO that this plugin's version can read.",
    "run": "Check the program's arguments, and the device's free memory.",
}
_VALUES_SHOWN = 8
_STRUCT_LETTERS = {"S8": "b", "S16": "h", "S32": "i", "S64": "q", "F32": "f", "F64": "d"}
_STRUCT_LETTERS |= {"U8": "B", "U16": "H", "U32": "I", "U64": "Q", "F16": "e", "PRED": "?"}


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


def check_report(report: Report, program: Program) -> Iterator[Check]:
    if report.version is None:
        yield _failure("load", report)
        return
    yield Check("load", "ok", f"PJRT API {report.version}")
    if report.header_version is None:
        yield Check("api", "skip", NO_HEADER)
        unrun = Check("program", "skip", "running one needs that header", NO_HEADER_HINT)
        yield unrun if program is BUILT_IN else unrun._replace(status="fail")
        return
    yield _api(report)
    if report.missing is None:
        return
    if report.devices is None:
        yield _failure("client", report)
        return
    kinds = ", ".join(f"{count} x {kind}" for kind, count in Counter(report.devices).items())
    yield Check("client", "ok", f"platform {report.platform}; devices: {kinds}")
    results = report.results
    yield _failure("program", report) if results is None else _results(results, program)


def trouble(report: Report) -> list[Check]:
    """Why there are no results, and what may be behind it."""
    return [check for check in check_report(report, BUILT_IN) if check.status != "ok"]


def _failure(name: str, report: Report) -> Check:
    failure, hint = report.failure or "", _HINTS[report.step]
    if report.timed_out:
        hint = "If it is only slow, raise the timeout. Otherwise try another release."
    elif re.search(r"Unexpected PJRT_\w+ size", failure):
        hint = (
            f"The headers (API {report.header_version}) are too old: the plugin would refuse any "
            f"binding built on them. {_MATCH}"
        )
    return Check(name, "fail", failure, hint)


def _api(report: Report) -> Check:
    versions = f"the plugin has API {report.version} and the headers have {report.header_version}"
    if report.missing is None:
        return Check("api", "fail", f"{versions}: the major versions differ", _MATCH)
    if report.missing:
        missing = f"{plural(len(report.missing), 'function')}: {', '.join(report.missing)}"
        return Check(
            "api", "warn", f"{versions}; it lacks {missing}", f"Do not call those. {_MATCH}"
        )
    if report.version != report.header_version:
        return Check("api", "warn", versions, _MATCH)
    return Check("api", "ok", f"the headers have {report.version} too, and no function is missing")


def _results(results: Sequence[Array], program: Program) -> Check:
    shown = "; ".join(map(_preview, results)) or "nothing"
    if program.expected is None:
        return Check("program", "ok", f"{program.name} returns {shown}")
    if results == program.expected:
        return Check("program", "ok", f"compiled and ran {program.name}; the numbers are right")
    detail = f"{program.name} came out as {shown}, not {_preview(program.expected[0])}"
    return Check("program", "fail", detail, "Do not use this build; try another release.")


def _preview(array: Array) -> str:
    if not (letter := _STRUCT_LETTERS.get(array.element.pjrt)):
        return repr(array)
    shown = array.data[: _VALUES_SHOWN * array.element.size]
    words = [
        f"{value:g}" if isinstance(value, float) else str(value)
        for (value,) in struct.iter_unpack(letter, shown)
    ]
    return " ".join([repr(array), *words]) + (" ..." if len(shown) < len(array.data) else "")
