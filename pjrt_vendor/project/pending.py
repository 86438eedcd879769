"""A pending upgrade: its target, and the copies that the user must edit."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from pjrt_vendor.core.encoding import normalize
from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.hashing import has_hash
from pjrt_vendor.project.project import Project
from pjrt_vendor.project.writer import STATE_DIR

COPIES_DIR = f"{STATE_DIR}/conflicts"
_STATE = f"{STATE_DIR}/upgrade.json"


@dataclass(frozen=True)
class Pending:
    commit: str
    release: str | None
    #: The hashes of the hand edits that --force has given up.
    discard: Mapping[str, str]
    #: The pin that the copies were made from.
    old_commit: str | None
    #: Upstream path to the hash of its copy as it was written, to tell the ones that were edited.
    copies: Mapping[str, str]


def copy_path(upstream_path: str) -> str:
    return f"{COPIES_DIR}/{upstream_path}"


def is_pending(project: Project) -> bool:
    return (project.root / _STATE).exists()


def refuse_if_pending(project: Project) -> None:
    if is_pending(project):
        raise UsageError(
            f"an upgrade is pending, with its files in {COPIES_DIR}",
            hint="Run `pjrt-vendor upgrade --continue`, or give it up with --abort.",
            code="upgrade-pending",
        )


def require_pending(project: Project) -> None:
    if not is_pending(project):
        raise UsageError(
            "no upgrade is pending",
            hint="Start one with `pjrt-vendor upgrade --latest`, --release or --commit.",
            code="no-upgrade-pending",
        )


def read_pending(project: Project) -> Pending:
    require_pending(project)
    try:
        return Pending(**json.loads(project.read(_STATE) or b""))
    except (ValueError, TypeError):
        raise UsageError(
            f"{_STATE} is damaged",
            hint="Keep what you need of the copies, then run `pjrt-vendor upgrade --abort`.",
            code="upgrade-pending",
        ) from None


def edited_copies(project: Project, pending: Pending) -> dict[str, bytes]:
    copies = {path: project.read(copy_path(path)) for path in pending.copies}
    return {
        path: normalize(data)
        for path, data in copies.items()
        if data is not None and not has_hash(data, pending.copies[path])
    }


def saving(pending: Pending, copies: Mapping[str, bytes]) -> dict[str, bytes | None]:
    """The changes for the writer that store `pending`."""
    state = json.dumps(asdict(pending), indent=2).encode()
    return {_STATE: state, **{copy_path(path): data for path, data in copies.items()}}


def clearing(project: Project) -> dict[str, bytes | None]:
    """The changes for the writer that remove a pending upgrade, with any editor's backups."""
    copies = (path for path in (project.root / COPIES_DIR).rglob("*") if not path.is_symlink())
    paths = [path.relative_to(project.root).as_posix() for path in copies if path.is_file()]
    return dict.fromkeys([*paths, _STATE])
