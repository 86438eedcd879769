"""Compare a build with the disk, to find the writes, and refuse those that would lose work."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pjrt_vendor.core.encoding import normalize
from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.hashing import has_hash, sha256
from pjrt_vendor.core.paths import inside
from pjrt_vendor.project.lock import LOCK_NAME, Lock, dump_lock
from pjrt_vendor.project.patch_files import read_patch_files
from pjrt_vendor.project.project import Project
from pjrt_vendor.vendoring.build import Build


@dataclass(frozen=True)
class FileOutcome:
    path: str
    #: added, updated, removed or unchanged.
    status: str
    #: headers, protos, license, bindings or bump.
    kind: str


@dataclass
class Plan:
    """What must be written to take the project to a build."""

    lock: Lock = field(default_factory=Lock)
    #: For `writer.write_files`.
    writes: dict[str, bytes | None] = field(default_factory=dict)
    files: list[FileOutcome] = field(default_factory=list)
    #: The files whose hand edits the writes would lose.
    edited: list[str] = field(default_factory=list)
    #: The files of the user's own that the writes would replace.
    foreign: list[str] = field(default_factory=list)

    def add(self, path: str, kind: str, old: bytes | None, new: bytes | None) -> None:
        if old != new:
            self.writes[path] = new
        if old is not None or new is not None:
            status = "added" if old is None else "removed" if new is None else "updated"
            self.files.append(FileOutcome(path, "unchanged" if old == new else status, kind))


def make_plan(
    project: Project, build: Build, *, discard: Mapping[str, str], leave: Collection[str] = ()
) -> Plan:
    """`discard` has the hashes of the hand edits that may go. The files in `leave` keep theirs."""
    plan, locked, wanted = Plan(build.lock), project.lock.owned, build.lock.owned
    skipped = {*(wanted.keys() & leave), *_former_names(project, locked, wanted)}
    groups = {path: file.group for path, file in {**project.lock.files, **build.lock.files}.items()}
    for path in sorted((locked.keys() | wanted.keys()) - skipped):
        inside(project.root, path)
        old, new = project.read(path), build.owned.get(path)
        if old is not None and path in wanted and has_hash(old, wanted[path]):
            new = old
        elif old is not None and path not in locked:
            plan.foreign.append(path)
        elif (
            old is not None and not has_hash(old, locked[path]) and sha256(old) != discard.get(path)
        ):
            plan.edited.append(path)
        plan.add(path, groups.get(path, "bindings"), old, new)
    for path, data in build.bumped.items():
        inside(project.root, path)
        plan.add(path, "bump", project.read(path), data)
    plan.writes |= _patch_writes(project, build)
    lock = dump_lock(build.lock)
    if not has_hash(normalize(project.read(LOCK_NAME) or b""), sha256(lock)):
        plan.writes[LOCK_NAME] = lock
    return plan


def refuse_losses(plan: Plan) -> None:
    _refuse_foreign(plan.foreign)
    _refuse_edited(plan.edited)


def hand_edits(project: Project) -> dict[str, bytes]:
    contents = {path: (project.read(path), digest) for path, digest in project.lock.owned.items()}
    return {
        path: data
        for path, (data, digest) in contents.items()
        if data is not None and not has_hash(data, digest)
    }


def hand_edit_hashes(project: Project) -> dict[str, str]:
    return {path: sha256(data) for path, data in hand_edits(project).items()}


def refuse_hand_edits(project: Project, discard: Mapping[str, str]) -> None:
    _refuse_edited(sorted(path for path, _ in hand_edit_hashes(project).items() - discard.items()))


def _former_names(project: Project, locked: Collection[str], wanted: Collection[str]) -> list[str]:
    """Old paths that lead to a wanted file, by a symlink or where letter case is ignored."""

    def identity(path: str) -> tuple[int, int] | None:
        try:
            status = (project.root / path).stat()
        except OSError:
            return None
        return (status.st_dev, status.st_ino) if status.st_ino else None

    staying = {identity(path) for path in wanted if path not in locked} - {None}
    return [path for path in locked if path not in wanted and identity(path) in staying]


def _patch_writes(project: Project, build: Build) -> dict[str, bytes | None]:
    old, new = build.patched.given, build.patched.patch_files
    # Generators and validations can run for minutes.
    if changed := sorted(old.items() ^ read_patch_files(project).items()):
        raise FindingError(
            f"{changed[0][0]} changed while the command ran",
            hint="Nothing was written. Run the command again.",
            code="hand-edit",
        )
    return {path: new.get(path) for path, _ in sorted(old.items() ^ new.items())}


def _refuse_edited(paths: list[str]) -> None:
    if paths:
        raise FindingError(
            "\n".join(["these files were edited by hand, and the edits would be lost:", *paths]),
            hint="`pjrt-vendor patch` keeps edits to files that stay vendored, but not to "
            "generated ones. Delete a file to discard its edit; `pjrt-vendor sync --force` "
            "discards all.",
            code="hand-edit",
        )


def _refuse_foreign(paths: list[str]) -> None:
    if paths:
        raise FindingError(
            "\n".join(["these files are in the way, and the lock does not list them:", *paths]),
            hint="Move them away. If they were vendored by hand, run `pjrt-vendor init --adopt`.",
            code="unlisted-file",
        )
