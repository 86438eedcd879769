"""Where a file went, judged by its content, as git judges renames."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath

from pjrt_vendor.upstream.snapshot import Snapshot

#: Git's own threshold for calling two files the same.
SIMILAR = 0.5
_MOST_CANDIDATES = 100


def line_counts(data: bytes) -> Counter[bytes]:
    return Counter(line for line in map(bytes.strip, data.splitlines()) if line)


def similarity(one: bytes, other: bytes) -> float:
    """The share of lines that two files have in common, leaving out the licence at their top."""
    ours, theirs = (line_counts(_body(data)) for data in (one, other))
    return 2 * (ours & theirs).total() / ((ours.total() + theirs.total()) or 1)


def moves_to(
    snapshot: Snapshot, old: Mapping[str, bytes], new: Mapping[str, bytes]
) -> dict[str, str]:
    """A file that has only left the set, and is still whole in `snapshot`, has not moved."""
    return _find_moves(old, snapshot.read(old.keys() - new.keys()) | dict(new))


def _find_moves(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> dict[str, str]:
    """Old path to new path. A file that left a forwarding stub behind has moved too."""
    arrived = [path for path in new if path not in old]
    left = [
        path
        for path, data in old.items()
        if arrived and (path not in new or (data != new[path] and _is_stub(new[path], data)))
    ]
    scored = sorted(
        (
            (_likeness(gone, old[gone], come, new[come]), gone, come)
            for gone in left
            for come in arrived
        ),
        reverse=True,
    )
    moves: dict[str, str] = {}
    for score, gone, come in scored:
        if score >= SIMILAR and gone not in moves and come not in moves.values():
            moves[gone] = come
    return moves


def likely_homes(path: str, snapshot: Snapshot, other: Snapshot | None) -> list[str]:
    """Where `snapshot` may keep a file that it lacks at `path`, and that `other` may have there."""
    name = PurePosixPath(path)
    namesakes = [home for home in snapshot.ids if home.endswith(f"/{name.name}")]
    if other is None or path not in other.ids:
        return namesakes[:3]
    fresh = [home for home in snapshot.ids if home not in other.ids and home.endswith(name.suffix)]
    # The same content first, then the same name, then the nearest folders.
    fresh.sort(
        key=lambda home: (
            snapshot.ids[home] != other.ids[path],
            home not in namesakes,
            -len(set(PurePosixPath(home).parents) & set(name.parents)),
        )
    )
    for candidates in (fresh[:1], fresh[:_MOST_CANDIDATES]):
        if moves := _find_moves(other.read([path]), snapshot.read(candidates)):
            return [moves[path]]
    return []


def _likeness(old_path: str, old: bytes, new_path: str, new: bytes) -> float:
    same_name = PurePosixPath(old_path).name == PurePosixPath(new_path).name
    return similarity(old, new) + (0.25 if same_name else 0)


def _is_stub(new: bytes, old: bytes) -> bool:
    return len(_body(new)) < len(_body(old)) / 2 and similarity(old, new) < SIMILAR


def _body(data: bytes) -> bytes:
    return data.partition(b"limitations under the License.")[2] or data
