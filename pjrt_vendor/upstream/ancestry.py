"""How two commits are related, fetching little more than the history between them."""

from collections.abc import Collection
from dataclasses import dataclass

from pjrt_vendor.core.errors import OutsideError, UsageError
from pjrt_vendor.upstream.remote import WHOLE_HISTORY
from pjrt_vendor.upstream.repository import Repository
from pjrt_vendor.upstream.snapshot import Upstream, repository_path

#: XLA gains about a thousand commits a month.
_DEPTHS = (500, 5000, WHOLE_HISTORY)


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    #: When it was committed, in ISO 8601.
    date: str


def is_ancestor(upstream: Upstream, older: str, newer: str) -> bool:
    """Whether `newer` is `older` or descends from it. No commit is taken to predate its parent."""
    return _depth_to_reach(upstream, older, newer) > 0


def commits_between(
    upstream: Upstream, good: str, bad: str, paths: Collection[str] = ()
) -> list[Commit]:
    """The first-parent commits after `good`, up to `bad`, oldest first.

    With `paths`, files or folders, only the commits that change one of them.
    """
    if not (depth := _depth_to_reach(upstream, good, bad)):
        raise UsageError(
            f"commit {good[:7]} is not an ancestor of {bad[:7]}",
            hint="Name two commits of one branch, the older as the good one.",
        )
    what, leave_out = _history(good, bad), "blob:none" if paths else "tree:0"
    with upstream.repository.open(what, [bad], leave_out=leave_out, depth=depth) as history:
        out = history.git(
            *("--literal-pathspecs", "rev-list", "--first-parent", "--reverse", "--stdin"),
            "--format=%cI %s",
            stdin="\n".join([bad, f"^{good}", "--", *map(repository_path, paths), ""]),
        )
    # Each commit gives two lines: `commit ID`, and then the format's.
    lines = out.decode(errors="replace").split("\n")
    return [
        Commit(heading.split()[1], subject, date)
        for heading, line in zip(lines[::2], lines[1::2], strict=False)
        for date, _, subject in [line.partition(" ")]
    ]


def _depth_to_reach(upstream: Upstream, older: str, newer: str) -> int:
    """How deep a fetch of `newer` must be to include `older`; 0 if that is no ancestor of it."""
    if older == newer:
        return 1
    entry = f"depths/{older}-{newer}"
    if known := upstream.recall(entry):
        return int(known)
    times = upstream.commit_times({older, newer})
    if absent := [commit for commit in (older, newer) if commit not in times]:
        raise upstream.unknown_revision(absent[0])
    depth = 0 if times[older] > times[newer] else _search(upstream.repository, older, newer)
    upstream.remember(entry, b"%d" % depth)
    return depth


def _search(repository: Repository, older: str, newer: str) -> int:
    """Fetch ever more commits, with no files. A limit by date would stop at the first merge."""
    what = _history(older, newer)
    for depth in _DEPTHS:
        with repository.open(what, [newer], leave_out="tree:0", depth=depth) as history:
            line = history.git("rev-list", "--first-parent", newer, "--").decode().split()
            if older in line:
                return line.index(older) + 1
            if depth < WHOLE_HISTORY and history.is_shallow():
                continue
            if older.encode() in history.git("rev-list", newer, "--").split():
                return WHOLE_HISTORY
            if history.is_shallow():
                break
            return 0
    raise OutsideError(
        f"{repository.name} is a shallow clone, without {what}",
        hint="Run `git fetch --unshallow` in it, or use the URL that it was cloned from.",
        code="git",
    )


def _history(older: str, newer: str) -> str:
    return f"the history from {older[:7]} to {newer[:7]}"
