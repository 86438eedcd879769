"""Print the report of `upgrade`, `sync`, `patch` and `diff`."""

from pjrt_vendor.cli.terminal import Terminal
from pjrt_vendor.core.wording import plural
from pjrt_vendor.report.model import Report
from pjrt_vendor.report.summary import Row, breaking_rows, describe, other_rows
from pjrt_vendor.vendoring.outcome import Outcome, StoppedError

_MOST_BREAKS = 12
_MOST_USES = 6
_COLOURS = {"added": "green", "created": "green", "removed": "red", "conflict": "red"}


def show_outcome(terminal: Terminal, outcome: Outcome, *, dry_run: bool = False) -> None:
    show_report(terminal, Report.of(outcome))
    terminal.data(outcome_data(outcome))
    if not outcome.changed:
        terminal.line("Everything is up to date.")
    elif dry_run:
        terminal.line("This was a dry run: nothing was written.")


def show_stopped(terminal: Terminal, stop: StoppedError) -> None:
    """Show how far the command got. The JSON follows with the error."""
    show_report(terminal, Report.of(stop.outcome))
    stop.details = outcome_data(stop.outcome)


def outcome_data(outcome: Outcome) -> dict[str, object]:
    return Report.of(outcome).as_json()


def show_report(terminal: Terminal, report: Report) -> None:
    changes, every = report.comparison.changes, terminal.verbose
    uses = [(f"{use.path}:{use.line}", use.name) for use in report.comparison.uses]
    if every:
        breaking = [(",".join(each.breaks), describe(each)) for each in changes if each.breaks]
        others: list[Row] = [(each.area, describe(each)) for each in changes if not each.breaks]
    else:
        breaking, others = breaking_rows(changes), other_rows(changes)
        if len(breaking) > _MOST_BREAKS:
            breaking[_MOST_BREAKS - 1 :] = [("", f"and {len(breaking) - _MOST_BREAKS + 1} more")]
        if len(uses) > _MOST_USES:
            uses[_MOST_USES - 1 :] = [(f"and {len(uses) - _MOST_USES + 1} more", "")]
    if changes:
        count = f": {plural(len(changes), 'change')}" + " (-v lists all)" * (not every)
        terminal.line((report.title, "bold"), count)
    elif report.title:
        terminal.line((report.title, "bold"), "" if report.outcome else ": no changes")
    _section(terminal, "What breaks", breaking, "red")
    _section(terminal, "Where your code uses it", uses, "")
    _section(terminal, "Other changes", others, "dim")
    _section(terminal, "Patches", report.patch_rows(every=every), "yellow")
    _section(terminal, "Files", report.file_rows(every=every), "yellow")


def _section(terminal: Terminal, title: str, rows: list[Row], colour: str) -> None:
    if rows:
        terminal.line((title, "bold"))
        colours = {"applied": "dim", **_COLOURS}
        terminal.rows([((label, colours.get(label, colour)), text) for label, text in rows], 2)
