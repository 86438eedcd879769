"""Compare a build with the disk, to find the writes, and refuse those that would lose work."""

from collections.abc import Collection
from dataclasses import dataclass, field

from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.paths import inside
from pjrt_vendor.core.text import has_hash, normalize, sha256
from pjrt_vendor.operations.steps.build import Build
from pjrt_vendor.project.lock import LOCK_NAME, dump_lock
from pjrt_vendor.project.patch_files import read_patch_files
from pjrt_vendor.project.project import Project


@dataclass(frozen=True)
class FileOutcome:
    path: str
    #: added, updated, removed or unchanged.
    status: str
    #: headers, protos, license, bindings or bump.
    kind: str


@dataclass
class Plan:
    #: For `writer.write_files`.
    writes: dict[str, bytes | None] = field(default_factory=dict)
    files: list[FileOutcome] = field(default_factory=list)

    def add(self, path: str, kind: str, old: bytes | None, new: bytes | None) -> None:
        if old != new:
            self.writes[path] = new
        if old is not None or new is not None:
            status = "added" if old is None else "removed" if new is None else "updated"
            self.files.append(FileOutcome(path, "unchanged" if old == new else status, kind))


def make_plan(project: Project, build: Build, *, force: bool, leave: Collection[str] = ()) -> Plan:
    """The files in `leave` stay as they are, edited or not."""
    plan, locked, wanted = Plan(), project.lock.owned, build.lock.owned
    groups = {path: file.group for path, file in {**project.lock.files, **build.lock.files}.items()}
    edited, foreign = [], []
    for path in sorted((locked.keys() | wanted.keys()) - set(leave)):
        inside(project.root, path)
        old, new = project.read(path), build.owned.get(path)
        if old is not None and path in wanted and has_hash(old, wanted[path]):
            new = old
        elif old is not None and path not in locked:
            foreign.append(path)
        elif old is not None and not force and not has_hash(old, locked[path]):
            edited.append(path)
        plan.add(path, groups.get(path, "bindings"), old, new)
    _refuse_foreign(foreign)
    _refuse_edited(edited)
    for path, data in build.bumped.items():
        inside(project.root, path)
        plan.add(path, "bump", project.read(path), data)
    patch_files = read_patch_files(project)
    for path in sorted(patch_files.keys() | build.patch_files.keys()):
        if patch_files.get(path) != build.patch_files.get(path):
            plan.writes[path] = build.patch_files.get(path)
    lock = dump_lock(build.lock)
    if not has_hash(normalize(project.read(LOCK_NAME) or b""), sha256(lock)):
        plan.writes[LOCK_NAME] = lock
    return plan


def hand_edits(project: Project) -> dict[str, bytes]:
    contents = {path: (project.read(path), digest) for path, digest in project.lock.owned.items()}
    return {
        path: data
        for path, (data, digest) in contents.items()
        if data is not None and not has_hash(data, digest)
    }


def refuse_hand_edits(project: Project) -> None:
    _refuse_edited(sorted(hand_edits(project)))


def _refuse_edited(paths: list[str]) -> None:
    if paths:
        raise FindingError(
            "\n".join(["these files were edited by hand, and the edits would be lost:", *paths]),
            hint="`pjrt-vendor patch` keeps edits to vendored files; --force discards them.",
            code="hand-edit",
        )


def _refuse_foreign(paths: list[str]) -> None:
    if paths:
        raise FindingError(
            "\n".join(["these files are in the way, and the lock does not list them:", *paths]),
            hint="Move them away. If they were vendored by hand, run `pjrt-vendor init --adopt`.",
            code="unlisted-file",
        )
