"""The files that come, go or move."""

from collections.abc import Collection, Mapping

from pjrt_vendor.compare.change import Change


def compare_files(
    old: Collection[str], new: Collection[str], moves: Mapping[str, str]
) -> list[Change]:
    changes = []
    for path in sorted(old):
        if path in moves:
            # A stub left at the old path keeps includes of it working.
            gone = path not in new
            detail = f"moved to {moves[path]}"
            changes.append(
                Change(
                    "file",
                    "changed",
                    path,
                    ("source",) if gone else (),
                    detail,
                    "file",
                    _spellings(path),
                )
            )
        elif path not in new:
            changes.append(
                Change("file", "removed", path, ("source",), "", "file", _spellings(path))
            )
    added = set(new) - set(old) - set(moves.values())
    return [*changes, *(Change("file", "added", path, what="file") for path in sorted(added))]


def _spellings(path: str) -> tuple[str, ...]:
    stem = path.removesuffix(".proto")
    return (path,) if stem == path else (path, f"{stem}.pb.h")
