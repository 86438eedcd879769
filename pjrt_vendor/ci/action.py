"""The steps of the Action and of the workflows, which users' own files call by name.

Each runs the real commands, and turns their JSON into annotations, outputs and a summary.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pjrt_vendor.ci.annotations import annotate, plain_log, set_outputs, summarize
from pjrt_vendor.ci.scaffold import repository_root
from pjrt_vendor.core.cache import cache_dir
from pjrt_vendor.core.encoding import normalize
from pjrt_vendor.core.errors import FindingError, OutsideError, UsageError
from pjrt_vendor.core.git import run_git
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.platforms import host_platform
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.lock import LOCK_NAME
from pjrt_vendor.project.project import Project
from pjrt_vendor.report.markdown import table
from pjrt_vendor.vendoring.check import check as find_drift

Result = dict[str, Any]

_FAILURES = {1: FindingError, 2: UsageError}
_NEEDS_A_PERSON = ("conflict", "validation")


def check(project: Project) -> None:
    """Drift fails. Files that git ignores are in no checkout, so those are rebuilt first."""
    if _lacks_only_ignored_files(project):
        _run("sync")
    drift = _run("check")["drift"]
    _set_outputs(project, drift=json.dumps(drift))
    if not drift:
        summarize(f"### pjrt-vendor check\n\nEverything matches `{LOCK_NAME}`.")
        return
    rows = [(_in_repository(project, entry["path"]), entry["reason"]) for entry in drift]
    summarize(f"### pjrt-vendor check\n\n{table(('File', 'Drift'), rows)}")
    for path, reason in rows:
        annotate("error", f"{path}: {reason}", file=path)
    raise FindingError(f"the project differs from {LOCK_NAME}", code="drift")


def fetch_artifacts(project: Project) -> None:
    options = [f"--{name}={_input(name)}" for name in ("platform", "into") if _input(name)]
    if (locked := _input("locked").lower() or "true") not in ("true", "false"):
        raise UsageError(f"the input `locked` must be true or false, not {locked!r}")
    if locked == "true":
        options.append("--locked")
    plugins = _run("fetch-artifacts", *options, "--", *_input("plugins").split())["plugins"]
    _set_outputs(project, plugins=json.dumps(plugins), path=plugins[0]["path"] if plugins else "")
    rows = [(plugin["name"], plugin["platform"], plugin["sha256"]) for plugin in plugins]
    summarize(
        f"### pjrt-vendor fetch-artifacts\n\n{table(('Plugin', 'Platform', 'SHA-256'), rows)}"
    )


def cache(project: Project) -> None:
    """A saved cache never changes, so its key holds all that decides what is fetched."""
    wanted = [host_platform(), _input("platform"), *sorted(_input("plugins").split())]
    digest = sha256(normalize(project.read(LOCK_NAME) or b"") + json.dumps(wanted).encode())
    set_outputs(folder=str(cache_dir()), key=f"pjrt-vendor-{digest}")


def upgrade(project: Project) -> None:
    """The outputs `title` and `report` are set when there is something for a pull request."""
    report = Path(tempfile.mkdtemp(dir=os.environ.get("RUNNER_TEMP"))) / "report.md"
    result = _run("upgrade", "--latest", f"--report={report}", tolerate=_NEEDS_A_PERSON)
    error = result.get("error")
    if not error and result["old"] == result["new"]:
        summarize("### pjrt-vendor upgrade\n\nThere is no newer release to take.")
        return
    title = f"Upgrade PJRT to {result['new']['release'] or result['new']['commit'][:12]}"
    set_outputs(title=f"{title} (stopped: {error['code']})" if error else title, report=str(report))
    summarize(report.read_text(encoding="utf-8"))
    if error:
        raise FindingError(
            error["message"],
            hint="Run `pjrt-vendor upgrade --latest` in a clone, and follow what it says.",
        )


STEPS: dict[str, Callable[[Project], None]] = {
    "check": check,
    "fetch-artifacts": fetch_artifacts,
    "cache": cache,
    "upgrade": upgrade,
}


def _run(name: str, *arguments: str, tolerate: tuple[str, ...] = ()) -> Result:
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
    if error and error["code"] not in tolerate and not result.get("drift"):
        raise _FAILURES.get(done.returncode, OutsideError)(error["message"], hint=error["hint"])
    return result


def _lacks_only_ignored_files(project: Project) -> bool:
    """With any other drift, `sync` would take it into the lock and so hide it."""
    paths = {path for path in project.lock.owned if not (project.root / path).exists()}
    if not paths or paths != {
        entry.path for entry in find_drift(project.root, Session(), upstream=False)[1]
    }:
        return False
    names = "\0".join(paths).encode()
    listed = run_git("-C", project.root, "check-ignore", "--stdin", "-z", stdin=names)
    return listed.out.count(b"\0") == len(paths)


def _set_outputs(project: Project, **more: str) -> None:
    set_outputs(commit=project.lock.commit or "", release=project.lock.release or "", **more)


def _in_repository(project: Project, path: str) -> str:
    return (project.root / path).relative_to(repository_root(project.root)).as_posix()


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper()}", "").strip()
