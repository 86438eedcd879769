"""Find the commit that copied files came from, by their content."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

from pjrt_vendor.core.session import Advance
from pjrt_vendor.upstream.moves import line_counts
from pjrt_vendor.upstream.repository import Objects
from pjrt_vendor.upstream.snapshot import TSL_FOLDER, Upstream, blob_id, include_path, parse_listing

#: A clone's HEAD may be any branch, so these come first.
_TRUNKS = [f"refs/{at}/{name}" for name in ("main", "master") for at in ("heads", "remotes/origin")]
_SAMPLES = 12
_BATCH = 4000
# The output of `diff-tree --stdin -z`: a commit, then the new blob and the path of each file.
_COMMIT_DIFF = re.compile(r"([0-9a-f]{40})\0((?::[^\0]*\0[^\0]*\0)+)")
_ENTRY = re.compile(r"([0-9a-f]{40}) \w\0([^\0]*)\0")


@dataclass(frozen=True)
class Copy:
    """A file in the user's project."""

    data: bytes
    #: The upstream paths that it may be a copy of.
    candidates: Sequence[str]


@dataclass(frozen=True)
class _State:
    #: The first commit at which the candidates had these blob ids.
    commit: str
    ids: Mapping[str, str]


@contextmanager
def open_history(upstream: Upstream) -> Iterator["History"]:
    """Open the trunk for searching. From a remote, this fetches commits and trees, and no file."""
    repository, what = upstream.repository, f"the history of {upstream.repository.name}"
    wants = []
    if not repository.is_clone:
        refs = repository.refs("HEAD", "main", "master")
        trunk = next((ref for ref in _TRUNKS if ref in refs), "HEAD")
        wants = [f"+{trunk}:refs/heads/main"]
    with ExitStack() as stack:
        with upstream.session.progress(f"reading {what}"):
            objects = stack.enter_context(
                repository.open(what, wants, leave_out="blob:none", history=True)
            )
            history = History(upstream, objects)
        yield history


class History:
    def __init__(self, upstream: Upstream, objects: Objects) -> None:
        self._upstream = upstream
        self._objects = objects
        newest = ("for-each-ref", "--sort=-committerdate", "--count=1", "--format=%(refname)")
        trunk = objects.git(*newest, *_TRUNKS).decode().strip() or "HEAD"
        self._commits = (
            objects.git("rev-list", "--first-parent", "--reverse", trunk).decode().split()
        )

    def paths(self) -> set[str]:
        """The paths that XLA has had, as far as a few commits spread over its history show."""
        step = max(len(self._commits) // _SAMPLES, 1)
        listings = (self._objects.git("ls-tree", "-r", "-z", c) for c in self._commits[::-step])
        return {path for listing in listings for path in parse_listing(listing)}

    def origin_of(self, copies: Sequence[Copy]) -> str | None:
        """The commit with the most files identical, and among those, the rest most alike."""
        paths = sorted({path for copy in copies for path in copy.candidates})
        title = f"searching {len(self._commits):,} commits"
        with self._upstream.session.progress(title, len(self._commits)) as advance:
            states = list(self._states(paths, advance))
        ids = [blob_id(copy.data) for copy in copies]

        def edited(state: _State) -> list[Copy]:
            return [
                copy
                for copy, own_id in zip(copies, ids, strict=True)
                if all(state.ids.get(path) != own_id for path in copy.candidates)
            ]

        fewest = min((len(edited(state)) for state in states), default=0)
        finalists = [(state, edited(state)) for state in states if len(edited(state)) == fewest]
        return self._most_alike(finalists) if finalists else None

    def _states(self, paths: list[str], advance: Advance) -> Iterator[_State]:
        """What `paths` held after each commit that changed one of them, oldest first."""
        specs = [f"{TSL_FOLDER * path.startswith('tsl/')}{path}" for path in paths]
        diff = ("--literal-pathspecs", "diff-tree", "--stdin", "-r", "-z", "--root", "--no-renames")
        pairs = [
            f"{c} {parent}".strip()
            for c, parent in zip(self._commits, ["", *self._commits], strict=False)
        ]
        ids: dict[str, str] = {}
        for start in range(0, len(pairs), _BATCH):
            batch = pairs[start : start + _BATCH]
            out = self._objects.git(*diff, "--", *specs, stdin="\n".join(batch) + "\n")
            for commit, entries in _COMMIT_DIFF.findall(out.decode(errors="surrogateescape")):
                changed = {include_path(path): blob for blob, path in _ENTRY.findall(entries)}
                ids = {path: blob for path, blob in (ids | changed).items() if blob.strip("0")}
                yield _State(commit, ids)
            advance(len(batch))

    def _most_alike(self, finalists: list[tuple[_State, list[Copy]]]) -> str:
        blobs = self._upstream.blobs(
            {
                state.ids[path]
                for state, edited in finalists
                for copy in edited
                for path in copy.candidates
                if path in state.ids
            }
        )
        counts = cache(line_counts)

        @cache
        def distance(data: bytes, blob: str | None) -> int:
            ours, theirs = counts(data), line_counts(blobs[blob] if blob else b"")
            return (ours - theirs).total() + (theirs - ours).total()

        def total(state: _State, edited: list[Copy]) -> int:
            # A file may also be the project's own, and then no version of it is any nearer.
            return sum(
                min(
                    distance(copy.data, blob)
                    for blob in (None, *map(state.ids.get, copy.candidates))
                )
                for copy in edited
            )

        return min(finalists, key=lambda finalist: total(*finalist))[0].commit
