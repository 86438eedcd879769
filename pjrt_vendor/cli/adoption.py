"""Run `init --adopt`, and show what it found. Plain `init` does not load this."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pjrt_vendor.cli.report import outcome_data
from pjrt_vendor.cli.terminal import Span, Terminal
from pjrt_vendor.core.redaction import redact
from pjrt_vendor.core.wording import plural
from pjrt_vendor.vendoring.adopt import adopt_project
from pjrt_vendor.vendoring.adopt.finding import Finding

_LAST_STEP = "Commit these files. `pjrt-vendor upgrade --latest --dry-run` shows what is ahead."


def adopt(
    terminal: Terminal,
    config: Path,
    revision: str | None,
    tag: str | None,
    write_extras: Callable[[], list[str]],
) -> None:
    adoption = adopt_project(config, terminal, revision, tag)
    outcome, findings = adoption.outcome, adoption.findings
    written = [*adoption.writes, *write_extras()]
    terminal.data(
        {
            "written": written,
            **outcome_data(outcome),
            "found": list(map(_finding_data, findings)),
            "todo": list(adoption.chores),
        }
    )
    count = len(outcome.plan.lock.owned)
    what = plural(count, "file") if count else "the pin"
    terminal.line((f"Adopted {what} at {outcome.new.name}", "bold"))
    terminal.rows(((("wrote", "green"), path) for path in written), indent=2)
    sure = [((f.kind, "green"), redact(f.summary)) for f in findings if not f.doubt]
    unsure = [((f.kind, "yellow"), redact(f"{f.summary}: {f.doubt}")) for f in findings if f.doubt]
    _section(terminal, "Now in the config", sure)
    _section(terminal, "Not sure, so left there as comments", unsure)
    steps = enumerate([*adoption.chores, _LAST_STEP], start=1)
    _section(terminal, "Left to do", [(f"{number}.", step) for number, step in steps])


def _finding_data(finding: Finding) -> dict[str, object]:
    return {
        "kind": finding.kind,
        "summary": redact(finding.summary),
        "doubt": redact(finding.doubt) or None,
        "seen": finding.seen and {"path": finding.seen.path, "line": finding.seen.number},
    }


def _section(terminal: Terminal, title: str, rows: Sequence[Sequence[Span]]) -> None:
    if rows:
        terminal.line()
        terminal.line((title, "bold"))
        terminal.rows(rows, indent=2)
