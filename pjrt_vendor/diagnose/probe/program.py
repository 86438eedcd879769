"""Run one program on a plugin."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.diagnose.arrays.array import Array
from pjrt_vendor.diagnose.arrays.elements import element_for
from pjrt_vendor.diagnose.arrays.strides import to_row_major
from pjrt_vendor.diagnose.probe.process import Failure, Probe


class Version(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


@dataclass(frozen=True)
class Run:
    """How far the child came. None is what it never learned."""

    #: `load`, `client`, `compile` or `run`: the step that `failure` is about.
    step: str
    failure: Failure | None
    version: Version | None
    header_version: Version | None
    #: The header's functions as `present`, `null` or `past-end`. None if the major versions differ.
    functions: Mapping[str, str] | None
    platform: str | None
    devices: Sequence[str] | None
    results: Sequence[Array] | None


def run_program(probe: Probe, code: bytes = b"", arguments: Sequence[Array] = ()) -> Run:
    """Compile and run `code`. A probe without bindings only reads the plugin's API version."""
    answer = probe.ask("program", code, arguments)
    facts, results = answer.facts, None
    if "results" in facts:
        described = enumerate(zip(answer.results, facts["results"], strict=True), 1)
        results = [_result(n, data, *about) for n, (data, about) in described]
    return Run(
        step=facts.get("step", "load"),
        failure=answer.failure,
        version=facts.get("version") and Version(*facts["version"]),
        header_version=facts.get("header_version") and Version(*facts["header_version"]),
        functions=facts.get("functions"),
        platform=facts.get("platform"),
        devices=facts.get("devices"),
        results=results,
    )


def _result(n: int, data: bytes, name: str, shape: list[int], order: list[int]) -> Array:
    element = element_for(name, f"result {n}")
    if len(data) != math.prod(shape) * element.size or sorted(order) != list(range(len(shape))):
        raise FindingError(
            f"the plugin's result {n} does not fit its own shape, {shape}",
            hint="Try another release of the plugin.",
            code="will-not-run",
        )
    return Array(element, tuple(shape), to_row_major(data, shape, order, element.size))
