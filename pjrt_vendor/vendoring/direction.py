"""Tell an upgrade from a downgrade."""

from contextlib import suppress

from pjrt_vendor.core.errors import OutsideError
from pjrt_vendor.project.lock import Lock
from pjrt_vendor.project.tags import version_key
from pjrt_vendor.upstream.ancestry import is_ancestor
from pjrt_vendor.upstream.errors import MissingCommitError
from pjrt_vendor.upstream.snapshot import Upstream


def moves_back(upstream: Upstream, lock: Lock, old: str, new: str) -> bool | None:
    """Whether commit `new` has older files than `old`, or None if that cannot be told.

    Dates and API versions cost nothing more to read, and also order commits of different forks.
    The history is fetched only when they disagree, as after a revert or a late cherry-pick.
    """
    if old == new:
        return False
    after, before = _api_version(upstream, lock, new), _api_version(upstream, lock, old)
    by_api = api_order(after) < api_order(before) if before and after and before != after else None
    with suppress(OutsideError):
        times = upstream.commit_times({old, new})
        if len(times) == 2:
            by_date = times[new] < times[old]
            if times[new] != times[old] and by_api in (None, by_date):
                return by_date
            if is_ancestor(upstream, old, new):
                return False
            return is_ancestor(upstream, new, old) or bool(by_api)
    return by_api


def api_order(version: str) -> list[int]:
    """A sort key, by which PJRT API 0.98 comes before 0.104."""
    return version_key(version)[0]


def _api_version(upstream: Upstream, lock: Lock, commit: str) -> str | None:
    if commit == lock.commit and lock.api_version:
        return lock.api_version
    try:
        return upstream.at(commit).api_version()
    except (MissingCommitError, OutsideError):
        return None
