"""Turn what a user typed (an id, short or full, a branch or a tag) into a commit id."""

import re
from collections.abc import Callable, Iterable

from pjrt_vendor.core.cache import recall, remember
from pjrt_vendor.core.encoding import encode
from pjrt_vendor.core.errors import OutsideError, UsageError
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.net.github import resolve_commit
from pjrt_vendor.upstream.repository import Objects
from pjrt_vendor.upstream.snapshot import Upstream


def resolve(upstream: Upstream, revision: str, known: Callable[[], Iterable[str]]) -> str:
    """`known` gives the commits that a short id most likely means. It is called only for one."""
    revision = revision.strip()
    if re.fullmatch("[0-9a-fA-F]{40}", revision):
        return revision.lower()
    if _is_short_id(revision):
        matches = {commit for commit in known() if commit.startswith(revision.lower())}
        if len(matches) == 1:
            return matches.pop()
    entry = f"git/refs/{sha256(encode(f'{upstream.repository.name} {revision}'))}"
    earlier = (recall(entry) or b"").decode()
    if earlier and earlier.startswith(revision.lower()):
        return earlier
    try:
        commit = _ask(upstream, revision)
    except OutsideError:
        if not earlier:
            raise
        upstream.session.warn(
            f"{upstream.repository.name} is out of reach; taking {revision} as {earlier[:7]}, "
            "as it was when last read"
        )
        return earlier
    if commit is None:
        raise upstream.unknown_revision(revision)
    remember(entry, commit.encode())
    return commit


def _is_short_id(revision: str) -> bool:
    return bool(re.fullmatch("[0-9a-fA-F]{4,39}", revision))


def _ask(upstream: Upstream, revision: str) -> str | None:
    repository, session = upstream.repository, upstream.session
    what = f"the commit that {revision} means"
    if repository.is_clone:
        with repository.open(what, [], leave_out="tree:0") as clone:
            return _find(clone, revision) or _find(clone, f"refs/remotes/origin/{revision}")
    refs = repository.refs(revision, f"{revision}^{{}}")
    for name in (revision, f"refs/tags/{revision}", f"refs/heads/{revision}"):
        if name in refs:
            return refs[name]
    if not _is_short_id(revision):
        return None
    if commit := resolve_commit(repository.url, revision, session):
        return commit
    # Servers take only full ids, so a short one costs a fetch of every commit, with no files.
    wants = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
    with (
        session.progress(f"looking for {revision} in the history of {repository.name}"),
        repository.open(what, wants, leave_out="tree:0", history=True) as history,
    ):
        return _find(history, revision)


def _find(objects: Objects, revision: str) -> str | None:
    result = objects.find_commit(revision)
    if result.status and "ambiguous" in result.err:
        raise UsageError(
            f"more than one commit starts with {revision}",
            hint="Give more digits.",
            code="unknown-revision",
        )
    return None if result.status else result.out.decode().strip()
