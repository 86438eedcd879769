"""The output of `check`, apart from its options so that it can run without typer."""

from pjrt_vendor.cli.terminal import Terminal
from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.wording import plural
from pjrt_vendor.project.project import find_root
from pjrt_vendor.vendoring.check import MISSING_LOCK, check

_EDITED = (
    "`pjrt-vendor sync` restores missing files, and takes in edits to the config and patches. "
    "`pjrt-vendor patch` keeps edits to vendored files, and `pjrt-vendor sync --force` "
    "discards them."
)
_NO_LOCK = "Restore the lock, or make one with `pjrt-vendor upgrade --latest`."


def show_drift(terminal: Terminal, *, upstream: bool = False) -> None:
    lock, drift = check(find_root(terminal.folder), terminal, upstream=upstream)
    result = {"ok": not drift, "drift": [entry._asdict() for entry in drift]}
    if drift:
        for path, reason in drift:
            terminal.line((path, "bold"), f": {reason}", even_if_quiet=True)
        raise FindingError(
            f"the project has drifted from its lock in {plural(len(drift), 'place')}",
            hint=_NO_LOCK if drift == [MISSING_LOCK] else _EDITED,
            code="drift",
            details=result,
        )
    terminal.data(result)
    counts = f"{plural(len(lock.owned), 'file')} and {plural(len(lock.patches), 'patch')}"
    terminal.line(("ok", "green"), f"  {counts} match {'upstream' if upstream else 'the lock'}")
