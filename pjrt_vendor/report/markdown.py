"""The upgrade report as Markdown, fit for the body of a pull request."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from pjrt_vendor.core.redaction import redact
from pjrt_vendor.report.summary import breaking_rows, describe, other_rows, pins_title
from pjrt_vendor.vendoring.outcome import Outcome

#: GitHub refuses a body of over 65,536 characters. The rest is room for a workflow's own words.
MOST_BYTES = 60_000
_LONGEST_CELL = 400


def upgrade_markdown(outcome: Outcome, warnings: Sequence[str], failure: str) -> str:
    """Lists are cut, all at the same length, until the report fits."""
    most_rows = 1000
    while (
        len((text := _render(outcome, warnings, failure, most_rows)).encode(errors="replace"))
        > MOST_BYTES
    ):
        most_rows = most_rows * 3 // 4
    return text


def code(text: str) -> str:
    """Inside a code span, no text is a link, a mention, HTML or the end of a table cell."""
    text = " ".join(text.split())[:_LONGEST_CELL]
    fence = "`" * (_longest_backticks(text) + 1)
    pad = " " if "`" in text else ""
    return text and f"{fence}{pad}{text}{pad}{fence}".replace("|", "\\|")


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], most_rows: int | None = None) -> str:
    """Empty when there are no rows."""
    cells = [list(map(code, row)) for row in rows]
    lines = [heads, ["---"] * len(heads), *cells[:most_rows]] if cells else []
    text = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    cut = len(cells) - len(cells[:most_rows])
    return f"{text}\n\nAnd {cut} more; `--json` has them all." if cut else text


def _render(outcome: Outcome, warnings: Sequence[str], failure: str, most_rows: int) -> str:
    changes, uses = outcome.comparison.changes, outcome.comparison.uses
    files = [(file.status, file.path) for file in outcome.files if file.status != "unchanged"]
    every = [(", ".join(change.breaks), describe(change)) for change in changes]

    listing = partial(table, most_rows=most_rows)
    blocks = [
        f"## PJRT {code(pins_title(outcome.old, outcome.new))}",
        _failure(failure),
        _headed("Warnings", listing(["Warning"], ([warning] for warning in warnings))),
        _headed("What breaks", listing(["Breaks", "Change"], breaking_rows(changes)))
        or ("No breaking change was found." if outcome.old.commit else ""),
        _headed(
            "Where your code uses it",
            listing(
                ["Line", "Name", "Code"], ((f"{u.path}:{u.line}", u.name, u.text) for u in uses)
            ),
        ),
        _headed("Other changes", listing(["Area", "Change"], other_rows(changes))),
        _headed(
            "Patches", listing(["Status", "Patch"], ((p.status, p.path) for p in outcome.patches))
        ),
        _folded(f"Files ({len(files)})", listing(["Status", "File"], files)),
        _folded(f"Every change ({len(every)})", listing(["Breaks", "Change"], every)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _failure(message: str) -> str:
    if not message:
        return ""
    text = redact(message)[:5000]
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"**The upgrade stopped, and the project is unchanged.**\n\n{fence}text\n{text}\n{fence}"


def _headed(title: str, body: str) -> str:
    return body and f"### {title}\n\n{body}"


def _folded(title: str, body: str) -> str:
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
