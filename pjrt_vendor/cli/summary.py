"""Changes, summed up in rows of a label and a text, for the terminal and for Markdown."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from pjrt_vendor.compare.change import Change
from pjrt_vendor.core.text import plural
from pjrt_vendor.operations.context import Pin

Row = tuple[str, str]
K = TypeVar("K")

_WORST_FIRST = ("gpu", "platform", "abi", "wire", "json", "source")
_AREA_LABELS = {"ffi": "api", "backend": "platform"}
_MOST_NAMED = 3


def pin_name(pin: Pin) -> str:
    short = (pin.commit or "")[:7]
    return f"{pin.release} ({short})" if pin.release else short


def pins_title(old: Pin, new: Pin) -> str:
    return " -> ".join(filter(None, map(pin_name, dict.fromkeys([old, new]))))


def describe(change: Change) -> str:
    kind = "" if change.kind == "changed" and change.detail else change.kind
    name = f"compute capability {change.name}" if change.area == "gpu" else change.name
    return " ".join(filter(None, [name, kind])) + (f": {change.detail}" if change.detail else "")


def breaking_rows(changes: Iterable[Change]) -> list[Row]:
    """A row for each struct, message or other thing that breaks, labelled with the worst way."""
    breaking = [change for change in changes if change.breaks]
    owners = {change.name.rpartition(".")[0] for change in breaking if change.what == "field"}

    def owner(change: Change) -> str:
        if change.what in ("compute capability", "plugin") or (change.area, change.what) == (
            "cuda",
            "version",
        ):
            return change.area
        parent = change.name.rpartition(".")[0]
        return parent if parent in owners else change.name

    rows = [
        (
            min((way for each in group for way in each.breaks), key=_WORST_FIRST.index),
            _sum_up(name, group),
        )
        for name, group in _grouped(breaking, owner).items()
    ]
    return sorted(rows, key=lambda row: _WORST_FIRST.index(row[0]))


def other_rows(changes: Iterable[Change]) -> list[Row]:
    """The rest, by area: versions and sizes by name, and what only comes or goes by count."""
    harmless = (change for change in changes if not change.breaks)
    rows = []
    for area, group in _grouped(
        harmless, lambda change: _AREA_LABELS.get(change.area, change.area)
    ).items():
        versions = [change for change in group if change.what == "version"]
        sizes = [change for change in group if (change.what, change.kind) == ("struct", "changed")]
        sizes = sorted(sizes, key=lambda change: "functions" not in change.detail)[:_MOST_NAMED]
        rest = [change for change in group if change not in versions and change not in sizes]
        texts = ["; ".join(map(_brief, versions)), *map(_brief, sizes), _tally(rest, area)]
        rows += [("" if number else area, text) for number, text in enumerate(filter(None, texts))]
    return rows


def _sum_up(name: str, group: Sequence[Change]) -> str:
    first = group[0]
    if first.area == "gpu":
        return f"compute capability {', '.join(change.name for change in group)} dropped"
    if name == first.area:
        return "; ".join(map(_brief, group))
    if len(group) == 1 and len(describe(first)) <= 68:
        return describe(first)
    members = [change for change in group if change.name != name]
    parts = [change.detail.split(",")[0] or change.kind for change in group if change.name == name]
    for (kind, what), alike in _grouped(members, lambda change: (change.kind, change.what)).items():
        details = {change.detail for change in alike}
        subject = alike[0].name.rpartition(".")[2] if len(alike) == 1 else ""
        if not subject or len(members) > 2:
            subject = plural(len(alike), what)
        same = details.pop() if len(details) == 1 and len(alike) > 1 and kind == "changed" else ""
        parts.append(f"{subject}, {same}" if same else f"{subject} {kind}")
    return f"{name}: {', '.join(parts)}" if members else describe(first)


def _tally(changes: Sequence[Change], area: str) -> str:
    parts: list[str] = []
    for kind, alike in _grouped(changes, lambda change: change.kind).items():
        if area == "platform" and kind == "changed":
            parts += map(_brief, alike)
        elif area in ("gpu", "platform"):
            parts.append(f"{kind} {', '.join(change.name for change in alike)}")
        else:
            counts = Counter(change.what for change in alike).most_common()
            parts.append(f"{kind} {', '.join(plural(count, what) for what, count in counts)}")
    return "; ".join(parts)


def _brief(change: Change) -> str:
    return f"{change.name} {change.detail}".strip()


def _grouped(changes: Iterable[Change], key: Callable[[Change], K]) -> dict[K, list[Change]]:
    groups: dict[K, list[Change]] = {}
    for change in changes:
        groups.setdefault(key(change), []).append(change)
    return groups
