"""Load a plugin and run one program on it, in a child process with a time limit."""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.paths import write_tree
from pjrt_vendor.diagnose.arrays.array import Array
from pjrt_vendor.diagnose.arrays.elements import element_for
from pjrt_vendor.diagnose.arrays.strides import to_row_major

_DOING = {
    "load": "loading",
    "client": "creating a client",
    "compile": "compiling the program",
    "run": "running the program",
}
_LAST_LINES = 6


@dataclass(frozen=True)
class Job:
    #: The source of the ctypes module.
    bindings: str
    #: A serialized CompileOptionsProto.
    options: bytes
    program: bytes
    arguments: Sequence[Array]


@dataclass(frozen=True)
class Report:
    """How far the child came. None is what it never learned."""

    #: `load`, `client`, `compile` or `run`: the step that `failure` is about.
    step: str = "load"
    failure: str | None = None
    timed_out: bool = False
    version: str | None = None
    header_version: str | None = None
    #: The header's functions that the plugin does not have. None if the major versions differ.
    missing: Sequence[str] | None = None
    platform: str | None = None
    devices: Sequence[str] | None = None
    results: Sequence[Array] | None = None


def probe(library: Path, job: Job | None, variables: Mapping[str, str], timeout: float) -> Report:
    """Run a job on a plugin. Without a job, only read the plugin's API version."""
    arguments = job.arguments if job else ()
    shapes = [(array.element.pjrt, array.shape) for array in arguments]
    description = {"library": str(library), "timeout": timeout, "arguments": shapes}
    files = {"job.json": json.dumps(description).encode(), "report": b""}
    if job:
        files |= {
            "bindings.py": job.bindings.encode(),
            "options": job.options,
            "program": job.program,
        }
        files |= {f"argument{n}": array.data for n, array in enumerate(arguments)}
    with tempfile.TemporaryDirectory(prefix="pjrt-vendor-", ignore_cleanup_errors=True) as scratch:
        folder = write_tree(Path(scratch), files)
        return _report(folder, _run_child(folder, variables, timeout), timeout)


def _run_child(folder: Path, variables: Mapping[str, str], timeout: float) -> int | None:
    """Run the child to its end, and give its exit status, or None if it ran out of time."""
    # A file, since a pipe would stay open in any process that the plugin starts.
    with (folder / "output").open("wb") as output:
        try:
            return subprocess.run(
                [sys.executable, "-I", "-S", Path(__file__).with_name("child.py"), folder],
                env={**os.environ, **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=timeout,
            ).returncode
        except subprocess.TimeoutExpired:
            return None


def _report(folder: Path, status: int | None, timeout: float) -> Report:
    facts: dict[str, Any] = {"step": "load"}
    for line in (folder / "report").read_bytes().split(b"\n")[:-1]:
        facts |= json.loads(line)
    if "results" in facts:
        facts["results"] = [_result(folder, n, *about) for n, about in enumerate(facts["results"])]
    if facts.pop("finished", False):
        return Report(**facts)
    doing = _DOING[facts["step"]]
    if "refusal" in facts:
        failure = f"{doing} failed: {facts.pop('refusal').strip()}"
    elif status is None:
        failure = f"the plugin hung while {doing}, and was stopped after {timeout:g} s"
    else:
        failure = f"the plugin {_ending(status)} while {doing}"
    said = "\n".join([failure, *_last_words(folder / "output")])
    return Report(**facts, failure=said, timed_out=status is None)


def _result(folder: Path, n: int, name: str, shape: list[int], order: list[int]) -> Array:
    element, data = element_for(name, f"result {n + 1}"), (folder / f"result{n}").read_bytes()
    if len(data) != math.prod(shape) * element.size or sorted(order) != list(range(len(shape))):
        raise FindingError(
            f"the plugin's result {n + 1} does not fit its own shape, {shape}",
            hint="Try another release of the plugin.",
            code="will-not-run",
        )
    return Array(element, tuple(shape), to_row_major(data, shape, order, element.size))


def _ending(status: int) -> str:
    if status == -signal.SIGABRT:
        return "aborted (SIGABRT)"
    if status < 0:
        return f"crashed ({signal.strsignal(-status)})"
    return f"ended the process with status {status}"


def _last_words(path: Path) -> list[str]:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 65536))
        lines = file.read().decode(errors="replace").splitlines()
    # XLA follows a fatal message with a stack trace, whose frames begin with `@`.
    said = [line for line in lines if line.strip() and not line.lstrip().startswith("@")]
    return [f"> {line[:400]}" for line in said[-_LAST_LINES:]]
