"""The report of `upgrade`, `sync`, `patch` and `diff`, on the terminal and as JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from pjrt_vendor.cli.terminal import Span, Terminal
from pjrt_vendor.core.wording import plural
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.report.summary import breaking_rows, describe, other_rows, pins_title
from pjrt_vendor.vendoring.changes import Comparison
from pjrt_vendor.vendoring.outcome import Outcome, StoppedError

_MOST_BREAKS = 12
_MOST_USES = 6
_CHANGE_KEYS = ("area", "kind", "name", "breaks", "detail", "what")
_COLOURS = {"added": "green", "created": "green", "removed": "red", "conflict": "red"}
_KIND_NAMES = {"headers": "header", "protos": "proto", "bindings": "generated file"}


def show_diff(terminal: Terminal, old: Pin, new: Pin, comparison: Comparison) -> None:
    terminal.data({"old": asdict(old), "new": asdict(new), **_comparison_data(comparison)})
    terminal.line((pins_title(old, new), "bold"), _count(terminal, comparison) or ": no changes")
    _show_comparison(terminal, comparison)


def show_outcome(terminal: Terminal, outcome: Outcome, *, dry_run: bool = False) -> None:
    _show_sections(terminal, outcome)
    terminal.data(outcome_data(outcome))
    if not outcome.changed:
        terminal.line("Everything is up to date.")
    elif dry_run:
        terminal.line("This was a dry run: nothing was written.")


def show_stopped(terminal: Terminal, stop: StoppedError) -> None:
    """Show how far the command got. The JSON follows with the error."""
    _show_sections(terminal, stop.outcome)
    stop.details = outcome_data(stop.outcome)


def _show_sections(terminal: Terminal, outcome: Outcome) -> None:
    if title := pins_title(outcome.old, outcome.new):
        terminal.line((title, "bold"), _count(terminal, outcome.comparison))
    _show_comparison(terminal, outcome.comparison)
    _section(terminal, "Patches", _patch_rows(outcome, every=terminal.verbose))
    _section(terminal, "Files", _file_rows(outcome, every=terminal.verbose))


def outcome_data(outcome: Outcome) -> dict[str, object]:
    return {
        "old": asdict(outcome.old),
        "new": asdict(outcome.new),
        "changed": outcome.changed,
        "files": [asdict(file) for file in outcome.files],
        "patches": [asdict(patch) for patch in outcome.patches],
        "conflicts": [asdict(conflict) for conflict in outcome.conflicts],
        **_comparison_data(outcome.comparison),
    }


def _comparison_data(comparison: Comparison) -> dict[str, object]:
    return {
        "changes": [
            {key: getattr(each, key) for key in _CHANGE_KEYS} for each in comparison.changes
        ],
        "uses": [asdict(use) for use in comparison.uses],
    }


def _count(terminal: Terminal, comparison: Comparison) -> str:
    if not comparison.changes:
        return ""
    more = "" if terminal.verbose else " (-v lists all)"
    return f": {plural(len(comparison.changes), 'change')}{more}"


def _show_comparison(terminal: Terminal, comparison: Comparison) -> None:
    changes = comparison.changes
    uses = [(f"{use.path}:{use.line}", use.name) for use in comparison.uses]
    if terminal.verbose:
        breaking = [(",".join(each.breaks), describe(each)) for each in changes if each.breaks]
        others: Sequence[tuple[str, str]] = [
            (each.area, describe(each)) for each in changes if not each.breaks
        ]
    else:
        breaking, others = breaking_rows(changes), other_rows(changes)
        if len(breaking) > _MOST_BREAKS:
            breaking[_MOST_BREAKS - 1 :] = [("", f"and {len(breaking) - _MOST_BREAKS + 1} more")]
        if len(uses) > _MOST_USES:
            uses[_MOST_USES - 1 :] = [(f"and {len(uses) - _MOST_USES + 1} more", "")]
    _section(terminal, "What breaks", [((label, "red"), text) for label, text in breaking])
    _section(terminal, "Where your code uses it", uses)
    _section(terminal, "Other changes", [((label, "dim"), text) for label, text in others])


def _patch_rows(outcome: Outcome, *, every: bool) -> list[Sequence[Span]]:
    rows: list[Sequence[Span]] = [
        (
            (patch.status, _COLOURS.get(patch.status, "yellow")),
            patch.path + (": upstream has its change now" if patch.status == "retired" else ""),
        )
        for patch in outcome.patches
        if every or patch.status != "applied"
    ]
    if applied := len(outcome.patches) - len(rows):
        rows.append((("applied", "dim"), plural(applied, "patch")))
    return rows


def _file_rows(outcome: Outcome, *, every: bool) -> list[Sequence[Span]]:
    """Few files go by name, and many by count."""
    rows: list[Sequence[Span]] = []
    for status in ("added", "updated", "removed"):
        files = [file for file in outcome.files if file.status == status]
        named = [f for f in files if every or len(files) <= 3 or f.kind not in _KIND_NAMES]
        counts = Counter(_KIND_NAMES[file.kind] for file in files if file not in named)
        texts = [", ".join(plural(count, kind) for kind, count in counts.items())]
        texts += [file.path for file in named]
        rows += [((status, _COLOURS.get(status, "yellow")), text) for text in texts if text]
    return rows


def _section(terminal: Terminal, title: str, rows: Sequence[Sequence[Span]]) -> None:
    if rows:
        terminal.line((title, "bold"))
        terminal.rows(rows, indent=2)
