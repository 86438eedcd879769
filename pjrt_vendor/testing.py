"""Run a program on a plugin, to give a binding's own tests something to compare with."""

import os
from pathlib import Path

from pjrt_vendor.core.errors import FindingError, UsageError, as_vendor_errors
from pjrt_vendor.core.session import Session
from pjrt_vendor.diagnose.arrays import dlpack
from pjrt_vendor.diagnose.arrays.array import Array
from pjrt_vendor.diagnose.arrays.signature import checked_program
from pjrt_vendor.diagnose.doctor.programs import BUILT_IN
from pjrt_vendor.diagnose.doctor.running import check_run
from pjrt_vendor.diagnose.probe.prepare import NO_HEADER, NO_HEADER_HINT, prepare_probe
from pjrt_vendor.diagnose.probe.program import run_program
from pjrt_vendor.diagnose.target import find_target
from pjrt_vendor.project.project import find_project

__all__ = ["Array", "run"]


@as_vendor_errors()
def run(
    plugin: str | os.PathLike[str],
    program: str | bytes | os.PathLike[str],
    *arrays: object,
    timeout: float = 60,
) -> list[Array]:
    """Compile and run StableHLO on the plugin's first device, in a child process.

    `plugin` is a name in the current folder's project, or a library's path. `program` is text,
    bytecode or a path. `arrays` are host arrays that have `__dlpack__`, as the results do.
    Any failure, a crash of the plugin included, raises `VendorError`.
    """
    session = Session()
    by_name = {f"argument {n}": array for n, array in enumerate(arrays, 1)}
    named = [(name, Array(*dlpack.read(array, name))) for name, array in by_name.items()]
    code = checked_program(_code(program, session.folder), named)
    project = find_project(session.folder, session)
    target = find_target(project, plugin, session)
    probe = prepare_probe(project, target, timeout)
    if not probe.bindings:
        raise UsageError(NO_HEADER, hint=NO_HEADER_HINT, code="no-header")
    outcome = run_program(probe, code, [array for _, array in named])
    if outcome.results is None:
        checks = check_run(outcome, BUILT_IN, target, timeout)
        *warnings, failure = (check for check in checks if check.status != "ok")
        lines = [f"{target.path.name}: {failure.detail}", *(check.detail for check in warnings)]
        raise FindingError("\n".join(lines), hint=failure.hint, code="will-not-run")
    return list(outcome.results)


def _code(program: str | bytes | os.PathLike[str], folder: Path) -> bytes:
    if isinstance(program, str) and not program.endswith((".mlir", ".mlirbc")):
        return program.encode()
    if isinstance(program, bytes):
        return program
    try:
        return (folder / program).read_bytes()
    except OSError as error:
        raise UsageError(f"{program}: {error.strerror}", code="bad-program") from None
