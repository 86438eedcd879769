"""Sum up many changes in a few rows, each a label and a text."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from pjrt_vendor.compare.change import Change
from pjrt_vendor.core.wording import plural

Row = tuple[str, str]

_WORST_FIRST = ("gpu", "toolchain", "plugin", "platform", "abi", "wire", "json", "source")
_LABELS = {"ffi": "api", "gpu": "plugin", "platform": "plugin"}
_MOST_NAMED = 3
#: What is left of 80 columns beside a label.
_ROW_WIDTH = 68


def describe(change: Change) -> str:
    kind = "" if change.kind == "changed" and change.detail else f" {change.kind}"
    name = f"compute capability {change.name}" if change.area == "gpu" else change.name
    return f"{name}{kind}: {change.detail}".removesuffix(": ")


def breaking_rows(changes: Iterable[Change]) -> list[Row]:
    """A row for each struct, message or other thing that breaks, labelled with the worst way."""
    breaking = [change for change in changes if change.breaks]
    owners = {_parent(change) for change in breaking if change.what in ("field", "enum value")}

    def owner(change: Change) -> str:
        if change.area in ("gpu", "platform") or (change.area, change.what) == ("cuda", "version"):
            return change.area
        if change.what == "edition":
            return change.what
        return _parent(change) if _parent(change) in owners - {""} else change.name

    rows = []
    for name, group in _grouped(breaking, owner).items():
        worst = min((way for change in group for way in change.breaks), key=_WORST_FIRST.index)
        rows.append((worst, _sum_up(name, group)))
    return sorted(rows, key=lambda row: _WORST_FIRST.index(row[0]))


def other_rows(changes: Iterable[Change]) -> list[Row]:
    """The rest, by area: versions and sizes by name, and what only comes or goes by count."""
    harmless = (change for change in changes if not change.breaks)
    rows = []
    for label, group in _grouped(harmless, lambda c: _LABELS.get(c.area, c.area)).items():
        versions = [change for change in group if change.what == "version"]
        sizes = [change for change in group if (change.what, change.kind) == ("struct", "changed")]
        sizes = sorted(sizes, key=lambda change: "functions" not in change.growth)[:_MOST_NAMED]
        rest = [change for change in group if change not in versions and change not in sizes]
        last = _plugin_news(rest) if label == "plugin" else _tally(rest)
        if label == "file":  # Unlike those under "Files", these are not written.
            last = f"upstream {last}"
        texts = filter(None, ["; ".join(map(_brief, versions)), *map(_brief, sizes), last])
        rows += [("" if number else label, text) for number, text in enumerate(texts)]
    return rows


def _sum_up(name: str, group: Sequence[Change]) -> str:
    first = group[0]
    if first.area == "gpu":
        return f"compute capability {', '.join(change.name for change in group)} dropped"
    if "plugin" in first.breaks:
        return _brief(first)
    if name == first.area:
        return "; ".join(map(_brief, group))
    if name == "edition":
        return f"{first.name}{f' and {len(group) - 1} more' * (len(group) > 1)}: {first.detail}"
    members = [change for change in group if change.name != name]
    if not members or (len(group) == 1 and len(describe(first)) <= _ROW_WIDTH):
        return describe(first)
    sizes = [f"{a} to {b} {unit}" for c in group for unit, (a, b) in c.growth.items()][:1]
    if len(members) <= 2:
        parts = [f"{change.name.rpartition('.')[2]} {change.kind}" for change in members]
    elif len({(change.what, change.detail) for change in members}) == 1 and members[0].detail:
        parts = [plural(len(members), members[0].what), members[0].detail]
    else:
        parts = [_tally(members)]
    return f"{name}: {', '.join([*sizes, *parts])}"


def _tally(changes: Sequence[Change]) -> str:
    """Like `added 14 functions, 3 structs; removed 1 field`."""
    counts = Counter((change.kind, change.what) for change in changes)
    most = counts.most_common(_MOST_NAMED + (len(counts) == _MOST_NAMED + 1))
    by_kind: dict[str, list[str]] = {}
    for (kind, what), count in most:
        by_kind.setdefault(kind, []).append(plural(count, what))
    parts = [f"{kind} {', '.join(things)}" for kind, things in by_kind.items()]
    rest = len(changes) - sum(count for _, count in most)
    return "; ".join([*parts, f"{rest} more"] if rest else parts)


def _plugin_news(changes: Sequence[Change]) -> str:
    added = ["GPU " * (c.area == "gpu") + c.name for c in changes if c.kind == "added"]
    others = [_brief(change) for change in changes if change.kind != "added"]
    return "; ".join([f"added {', '.join(added)}", *others] if added else others)


def _brief(change: Change) -> str:
    return f"{change.name} {change.detail}".strip()


def _parent(change: Change) -> str:
    return change.name.rpartition(".")[0]


def _grouped(changes: Iterable[Change], key: Callable[[Change], str]) -> dict[str, list[Change]]:
    groups: dict[str, list[Change]] = {}
    for change in changes:
        groups.setdefault(key(change), []).append(change)
    return groups
