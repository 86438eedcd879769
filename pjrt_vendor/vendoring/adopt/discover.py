"""Find the files that a project copied from XLA by hand."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pjrt_vendor.core.encoding import normalize
from pjrt_vendor.project.own_files import list_files
from pjrt_vendor.project.project import Project
from pjrt_vendor.upstream.history import Copy
from pjrt_vendor.upstream.moves import similarity
from pjrt_vendor.upstream.snapshot import Snapshot

SUFFIXES = {"headers": (".h", ".hpp", ".inc"), "protos": (".proto",)}
#: Tells XLA's `api.h` from anyone else's, where no folder name does.
_XLA_MARKS = re.compile(
    rb"(OpenXLA|TensorFlow) Authors|#ifndef XLA_\w+_H_|package (xla|stream_executor)\b"
)
#: Below this, a file at one of upstream's paths is the project's own.
_LEAST_SIMILARITY = 0.3


@dataclass(frozen=True)
class Folder:
    into: str
    flatten: bool
    #: By path below `into`.
    copies: Mapping[str, Copy]


def find_folder(
    project: Project, group: str, into: str | None, upstream: Collection[str]
) -> Folder | None:
    """The folder of one group's files: `into` if that is given, or else the likeliest."""
    by_name: dict[str, list[str]] = {}
    for path in sorted(upstream):
        by_name.setdefault(posixpath.basename(path), []).append(path)
    paths = [path for path in _paths(project, into) if path.endswith(SUFFIXES[group])]
    contents = {path: normalize(project.read(path) or b"") for path in paths}
    votes: Counter[tuple[str, bool]] = Counter()
    for path, data in contents.items():
        folder, name = posixpath.split(path)
        homes = [
            home
            for home in by_name.get(name, ())
            if "/" in home and f"/{path}".endswith(f"/{home}")
        ]
        if homes:
            votes[posixpath.normpath(path.removesuffix(max(homes, key=len))), False] += 1
        elif name in by_name and (into or _XLA_MARKS.search(data)):
            votes[folder or ".", True] += 1
    places = [place for place in votes if into in (None, place[0])]
    # A whole path that is upstream's says more than a file name does.
    best = max(places, key=lambda place: (not place[1], votes[place]), default=None)
    if best is None:
        return None
    into, flatten = best
    below = {posixpath.relpath(path, into): data for path, data in contents.items()}
    return Folder(
        into,
        flatten,
        {
            name: Copy(data, by_name[name] if flatten else [name])
            for name, data in below.items()
            if (name in by_name if flatten else "/" in name and not name.startswith("../"))
        },
    )


def match_copies(folder: Folder, snapshot: Snapshot) -> dict[str, bytes]:
    """Upstream path to the project's content, for the files that are copies at this commit."""
    pristine = snapshot.read(path for copy in folder.copies.values() for path in copy.candidates)
    matched = {}
    for copy in folder.copies.values():
        scores = [
            (1 if copy.data == pristine[path] else similarity(copy.data, pristine[path]), path)
            for path in copy.candidates
            if path in pristine
        ]
        if scores and max(scores)[0] >= _LEAST_SIMILARITY:
            matched[max(scores)[1]] = copy.data
    return dict(sorted(matched.items()))


def _paths(project: Project, into: str | None) -> list[str]:
    if into is None:
        return list_files(project.root)
    files = (path for path in (project.root / into).rglob("*") if path.is_file())
    return sorted(path.relative_to(project.root).as_posix() for path in files)
