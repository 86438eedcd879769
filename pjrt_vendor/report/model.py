"""The report of an upgrade or a diff. The terminal, Markdown and JSON all render this."""

from collections import Counter
from dataclasses import asdict, dataclass

from pjrt_vendor.core.wording import plural
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.report.summary import Row, pin_name
from pjrt_vendor.vendoring.changes import Comparison
from pjrt_vendor.vendoring.outcome import Outcome

_CHANGE_KEYS = ("area", "kind", "name", "breaks", "detail", "what")
_KIND_NAMES = {"headers": "header", "protos": "proto", "bindings": "generated file"}


@dataclass(frozen=True)
class Report:
    old: Pin
    new: Pin
    comparison: Comparison
    #: None for a diff, which changes no project.
    outcome: Outcome | None = None

    @classmethod
    def of(cls, outcome: Outcome) -> "Report":
        return cls(outcome.old, outcome.new, outcome.comparison, outcome)

    @property
    def title(self) -> str:
        old, new = self.old, self.new
        if old.commit and new.commit and old != new and old.release and old.release == new.release:
            return f"{old.commit[:7]} -> {new.commit[:7]}, with {new.release} as before"
        return " -> ".join(filter(None, map(pin_name, dict.fromkeys([old, new]))))

    def patch_rows(self, *, every: bool) -> list[Row]:
        patches = self.outcome.patches if self.outcome else ()
        rows: list[Row] = [
            (each.status, each.path + ": upstream has its change now" * (each.status == "retired"))
            for each in patches
            if every or each.status != "applied"
        ]
        applied = len(patches) - len(rows)
        return [*rows, ("applied", plural(applied, "patch"))] if applied else rows

    def file_rows(self, *, every: bool) -> list[Row]:
        """Name the files if they are few, and count them otherwise."""
        rows: list[Row] = []
        for status in ("added", "updated", "removed"):
            files = [f for f in self.outcome.files if f.status == status] if self.outcome else []
            named = [f for f in files if every or len(files) <= 3 or f.kind not in _KIND_NAMES]
            counts = Counter(_KIND_NAMES[file.kind] for file in files if file not in named)
            counted = ", ".join(plural(count, kind) for kind, count in counts.items())
            rows += [(status, text) for text in (counted, *(file.path for file in named)) if text]
        return rows

    def as_json(self) -> dict[str, object]:
        data: dict[str, object] = {"old": asdict(self.old), "new": asdict(self.new)}
        if self.outcome:
            data["changed"] = self.outcome.changed
            for key in ("files", "patches", "conflicts"):
                data[key] = [asdict(each) for each in getattr(self.outcome, key)]
        changes = [{key: getattr(c, key) for key in _CHANGE_KEYS} for c in self.comparison.changes]
        return data | {"changes": changes, "uses": [asdict(use) for use in self.comparison.uses]}
