"""Make sense of a project that git has changed: by a merge, a rebase, a pull or a checkout."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pjrt_vendor.core.encoding import normalize
from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.hashing import has_hash, is_binary, sha256
from pjrt_vendor.core.markers import conflict_hunks, sides
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.lock import LOCK_NAME, Lock
from pjrt_vendor.project.patch_files import read_patch_files
from pjrt_vendor.project.project import Project
from pjrt_vendor.project.versions import Merge, Versions, open_versions
from pjrt_vendor.project.written import ignored_by_git, last_written
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.upstream.snapshot import Upstream
from pjrt_vendor.vendoring.drift import hand_edits
from pjrt_vendor.vendoring.edits.merge import merge
from pjrt_vendor.vendoring.origins import PatchOrigins
from pjrt_vendor.vendoring.pin import Pins


@dataclass(frozen=True)
class Leftover:
    """A file that differs from the lock, yet holds nothing but what pjrt-vendor or git wrote."""

    sha256: str
    #: The commits of XLA that a tracked file's content comes from.
    commits: Collection[str] = ()


@dataclass(frozen=True)
class Reconciled:
    #: After a merge its lock has the pin to go on with, and nothing that would be reused.
    project: Project
    leftovers: Mapping[str, Leftover] = field(default_factory=dict)
    origins: PatchOrigins = field(default_factory=PatchOrigins)
    #: The commits of XLA that the sides of a recent merge pin.
    merged_commits: Collection[str] = ()

    @property
    def discard(self) -> dict[str, str]:
        return {path: leftover.sha256 for path, leftover in self.leftovers.items()}


def reconcile(
    project: Project, upstream: Upstream, catalog: Catalog, session: Session
) -> Reconciled:
    """Git's history is read only when the project differs from its lock."""
    lock, patch_files = project.lock, read_patch_files(project)
    leftovers = dict(_recorded_leftovers(project))
    new_patches = {
        p: data for p, data in patch_files.items() if lock.patches.get(p) != sha256(data)
    }
    if not (lock.is_mixed or new_patches or hand_edits(project).keys() - leftovers.keys()):
        return Reconciled(project, leftovers)
    with open_versions(project.root) as versions:
        if lock.is_mixed:
            pins = Pins(project, upstream, catalog, session)
            project = replace(project, lock=_unmixed(lock, versions.merged_locks, pins))
        return Reconciled(
            project,
            dict(_leftovers_by_history(project, lock, versions)) | leftovers,
            PatchOrigins(versions.locks, dict(_merged_patches(new_patches, versions))),
            {each.commit for each in versions.merged_locks if each.commit},
        )


def refuse_going_back(reconciled: Reconciled, pins: Pins) -> None:
    """A merge brought files of a newer pin, and the older lock was kept."""
    lock = reconciled.project.lock
    for commit in sorted({c for each in reconciled.leftovers.values() for c in each.commits}):
        other = next(each for each in reconciled.origins.locks if each.commit == commit)
        if commit != lock.commit and not lock.is_mixed and pins.is_downgrade(other.pin, lock.pin):
            paths = [path for path, each in reconciled.leftovers.items() if commit in each.commits]
            release = f" --release {other.release}" if other.release else ""
            title = f"these files are from commit {commit[:7]}, which is newer than the lock's:"
            raise FindingError(
                "\n".join([title, *paths]),
                hint=f"To move the lock there, run `pjrt-vendor upgrade --commit {commit[:12]}"
                f"{release}`. To go back to the lock's pin, run `pjrt-vendor sync --force`.",
                code="hand-edit",
            )


def _unmixed(lock: Lock, whole_sides: Sequence[Lock], pins: Pins) -> Lock:
    """The side with the newer pin. Its lines come from both branches, so few can be trusted."""
    other = lock.other_side or lock
    if lock.pin != other.pin and (not lock.commit or pins.is_downgrade(other.pin, lock.pin)):
        lock, other = other, lock
    whole = next((side for side in whole_sides if side.pin == lock.pin), Lock())
    return replace(
        lock,
        cuda=whole.cuda,
        cuda_release=whole.cuda_release,
        values=whole.values,
        config=whole.config,
        patches={},
        files={**other.files, **lock.files},
        bindings=tuple(replace(each, inputs="") for each in (*other.bindings, *lock.bindings)),
        plugins={
            name: {**other.plugins.get(name, {}), **lock.plugins.get(name, {})}
            for name in (*other.plugins, *lock.plugins)
        },
        other_side=other,
    )


def _recorded_leftovers(project: Project) -> Iterator[tuple[str, Leftover]]:
    owned = project.lock.owned
    for path, digest in last_written(project).items():
        if owned.get(path) != digest and has_hash(data := project.read(path) or b"", digest):
            yield path, Leftover(sha256(data))


def _leftovers_by_history(
    project: Project, as_read: Lock, versions: Versions
) -> Iterator[tuple[str, Leftover]]:
    lock = project.lock
    known: dict[str, list[tuple[str, str]]] = {}
    for each in (*versions.locks, as_read, *filter(None, [as_read.other_side])):
        for path, digest in each.owned.items():
            known.setdefault(path, []).append((digest, each.commit or ""))

    def commits_of(path: str, data: bytes | None) -> set[str]:
        return {commit for digest, commit in known[path] if has_hash(data or b"", digest)}

    def origins(*commits: set[str]) -> set[str]:
        """A version that this pin has had too says nothing of other pins."""
        found = (each for each in commits if lock.commit not in each)
        return set().union(*found) & {each.commit for each in versions.locks}

    merged = {path for side in versions.merged_locks for path in side.owned}
    unlisted = {path: project.read(path) for path in merged - lock.owned.keys()}
    differing = {p: data for p, data in unlisted.items() if data is not None} | hand_edits(project)
    ignored = ignored_by_git(project, differing) - last_written(project).keys()
    for path, data in differing.items():
        commits = commits_of(path, data)
        if commits and (path in ignored or lock.is_mixed):
            yield path, Leftover(sha256(data))
        elif origins(commits):
            yield path, Leftover(sha256(data), origins(commits))
        elif found := _merge_that_gives(path, data, versions):
            parents = [commits_of(path, side) for side in found[1:] if side is not None]
            if all(parents):
                yield path, Leftover(sha256(data), origins(*parents))


def _merged_patches(
    new_patches: Mapping[str, bytes], versions: Versions
) -> Iterator[tuple[str, Merge]]:
    for path, data in new_patches.items():
        found = _merge_that_gives(path, data, versions)
        if found and found.ours and found.theirs:
            both = Merge(*(version and normalize(version) for version in found))
            if data not in both:
                yield path, both
                continue
        if conflict_hunks(data):
            raise FindingError(
                f"{path} has conflict markers",
                hint=f"Resolve them, or take one side with `git checkout --theirs -- {path}`. "
                f"Then run `pjrt-vendor sync`, which takes care of {LOCK_NAME}.",
                code="conflict",
            )


def _merge_that_gives(path: str, data: bytes, versions: Versions) -> Merge | None:
    """The recent merge whose result `data` is, conflicts and all, with no edit since."""
    for found in versions.merges_of(path):
        base, ours, theirs = (version or b"" for version in found)
        if is_binary(ours + theirs):
            results = [(ours, ours), (theirs, theirs)]
        else:
            results = [sides(_lf(merge(base, ours, theirs, ("", "", ""))[0]))]
        # Git keeps the changed side of a file that the other deleted.
        if None in found[1:]:
            results.append(sides(_lf(ours or theirs)))
        if sides(_lf(data)) in results or (data, data) in results:
            return found
    return None


def _lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")
