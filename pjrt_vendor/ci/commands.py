"""Run one of the real commands from a step, and read its JSON."""

import json
import subprocess
import sys
from typing import Any

from pjrt_vendor.ci.annotations import annotate, plain_log
from pjrt_vendor.core.errors import FindingError, OutsideError, UsageError

Result = dict[str, Any]

_FAILURES = {1: FindingError, 2: UsageError}


def run(name: str, *arguments: str, tolerate: tuple[str, ...] = ()) -> Result:
    """A failure is raised, unless it is drift, or has a report and a code among `tolerate`."""
    command = [sys.executable, "-P", "-m", "pjrt_vendor", name, "--json", *arguments]
    with plain_log():
        # One stream, so that the runner reads the messages between the marks.
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=sys.stdout)
    try:
        result: Result = json.loads(done.stdout)
    except ValueError:
        raise OutsideError(f"{name} ended with status {done.returncode} and no result") from None
    for warning in result["warnings"]:
        annotate("warning", warning)
    error = result.get("error")
    if error and not (error["code"] in tolerate and "new" in result) and not result.get("drift"):
        raise _FAILURES.get(done.returncode, OutsideError)(error["message"], hint=error["hint"])
    return result
