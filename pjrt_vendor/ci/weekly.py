"""The steps that prepare the weekly pull request: its title, its changes and its body."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from pjrt_vendor.ci.annotations import annotate, set_outputs, step_input, summarize
from pjrt_vendor.ci.commands import Result, run
from pjrt_vendor.core.errors import FindingError, VendorError
from pjrt_vendor.project.config.commands import plugins_under_test
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.project.project import Project
from pjrt_vendor.report.markdown import code, table

_NEEDS_A_PERSON = ("conflict", "validation", "test")
#: What is left of a pull request's 65,536 characters beside the upgrade's own report.
_ROOM = 5000
_UNTESTED = "**This upgrade was not tested:** the config has no `[[test]]`."
_NO_PLUGIN = "**The tests were given no plugin:** no `[[test]]` names `{plugins.NAME.path}`."
_UNFINISHED = "### What broke the tests\n\nThe search for the cause did not finish."


def upgrade(project: Project) -> None:
    """Upgrade without testing. Older workflows call this from a job that may write."""
    _upgrade([])


def tested_upgrade(project: Project) -> None:
    if not project.config.tests:
        _upgrade([], remark=_UNTESTED)
    elif _is_news(run("upgrade", "--latest", "--dry-run", tolerate=_NEEDS_A_PERSON)):
        has_no_plugin = project.config.plugins and not plugins_under_test(project.config.tests)
        _upgrade(["--test"], remark=_NO_PLUGIN if has_no_plugin else "")


def bisect(project: Project) -> None:
    """Add what `bisect` finds to the report. Its own failure must not cost the pull request."""
    report = Path(step_input("report"))
    try:
        found = _findings(run("bisect", "--", step_input("bad")))
    except VendorError as error:
        annotate("warning", str(error))
        found = f"`pjrt-vendor bisect` has no answer: {code(error.message[: _ROOM // 5])}"
    section = f"### What broke the tests\n\n{found}"
    text = report.read_text(encoding="utf-8")
    _write(report, text.removesuffix(f"{_UNFINISHED}\n") + section + "\n")
    summarize(section)


def _upgrade(options: list[str], remark: str = "") -> None:
    """The outputs are set only when there is something for a pull request."""
    folder = Path(tempfile.mkdtemp(dir=os.environ.get("RUNNER_TEMP")))
    report = folder / "report.md"
    result = run("upgrade", "--latest", *options, f"--report={report}", tolerate=_NEEDS_A_PERSON)
    if not _is_news(result):
        return
    error, old, new = result.get("error"), result["old"], result["new"]
    release = new["release"] if new["release"] != old["release"] else None
    title = f"Upgrade PJRT to {release or new['commit'][:12]}"
    title += f" (stopped: {error['code']})" if error else ""
    set_outputs(title=title, report=str(report), folder=str(folder))

    text = report.read_text(encoding="utf-8") + (remark and f"\n{remark}\n")
    summarize(text)
    statuses = {test["status"] for test in result["tests"]}
    if "already-failing" in statuses:
        text += "\nSome tests fail without the upgrade too, so no search was made for a cause.\n"
    elif "failed" in statuses:
        set_outputs(bad=release or new["commit"])
        text += f"\n{_UNFINISHED}\n"
    _write(report, text)
    for test in result["tests"]:
        # A test whose program never started has none.
        with suppress(FileNotFoundError):
            shutil.copy(test["log"], folder)
    if error:
        command = " ".join(["pjrt-vendor upgrade --latest", *options])
        raise FindingError(
            error["message"], hint=f"Run `{command}` in a clone, and follow what it says."
        )


def _is_news(result: Result) -> bool:
    if result["old"] == result["new"] and not result.get("error"):
        summarize("### pjrt-vendor upgrade\n\nThere is no newer release or commit to take.")
        return False
    return True


def _findings(answer: Result) -> str:
    """`bisect`'s JSON as Markdown. Its lists are cut, all at the same length, until it fits."""
    causes = {
        "files": "The vendored files are the cause.",
        "plugin": "The plugin is the cause: the new files pass with the last good one.",
        "unknown": "The files and the plugin could not be told apart.",
    }
    good, bad = (code(Pin(**answer[end]).name) for end in ("last_good", "first_bad"))
    summary = f"They pass at {good} and fail at {bad}. {causes[answer['cause']]}"
    if len(answer["suspects"]) > 1:
        summary += " Skipped pins leave a range: one of these commits broke them."
    elif answer["skipped"] and not answer["culprit"]:
        summary += " They may have started to fail earlier, at a skipped pin."
    tables: dict[tuple[str, ...], list[tuple[str, ...]]] = {
        ("Commit", "Date", "Subject"): [
            (each["commit"][:10], each["date"][:10], each["subject"]) for each in answer["suspects"]
        ],
        ("Breaks", "Name", "Change", "Detail"): [
            (", ".join(each["breaks"]), each["name"], each["kind"], each["detail"])
            for each in answer["changes"]
        ],
        ("Skipped", "Reason"): [
            (Pin(each["commit"], each["release"]).name, each["reason"])
            for each in answer["skipped"]
        ],
    }
    for most_rows in range(10, -1, -1):
        parts = (table(heads, rows, most_rows) for heads, rows in tables.items())
        if len((text := "\n\n".join(filter(None, [summary, *parts]))).encode()) <= _ROOM:
            break
    return text


def _write(report: Path, text: str) -> None:
    report.write_text(text, encoding="utf-8", errors="replace", newline="\n")
