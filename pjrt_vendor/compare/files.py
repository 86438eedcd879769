"""The files that come, go or move."""

import re
from collections.abc import Collection, Mapping

from pjrt_vendor.compare.change import Break, Change


def compare_files(
    old: Collection[str], new: Collection[str], moves: Mapping[str, str]
) -> list[Change]:
    changes = []
    for path in sorted(old):
        # A stub left at the old path keeps includes of it working.
        breaks: tuple[Break, ...] = () if path in new else ("source",)
        spellings = (path, re.sub(r"\.proto$", ".pb.h", path))
        if path in moves:
            detail = f"moved to {moves[path]}"
            changes.append(Change("file", "changed", path, breaks, detail, "file", spellings))
        elif breaks:
            changes.append(Change("file", "removed", path, breaks, "", "file", spellings))
    added = set(new) - set(old) - set(moves.values())
    return [*changes, *(Change("file", "added", path, what="file") for path in sorted(added))]
