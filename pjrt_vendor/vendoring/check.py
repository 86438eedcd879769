"""`check`: compare the project with its lock. It runs in commit hooks, so it imports little."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from pjrt_vendor.core.errors import VendorError
from pjrt_vendor.core.hashing import has_hash, sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.fingerprint import section_hashes
from pjrt_vendor.project.lock import LOCK_NAME, Lock
from pjrt_vendor.project.patch_files import read_patch_files
from pjrt_vendor.project.project import Project, changing_project
from pjrt_vendor.vendoring.edits.bump import current_texts, wanted_text


class Drift(NamedTuple):
    path: str
    reason: str


MISSING_LOCK = Drift(LOCK_NAME, "is missing")


def check(root: Path, session: Session, *, upstream: bool) -> tuple[Lock, list[Drift]]:
    # Holding the project keeps a running upgrade from showing as drift.
    with changing_project(root, session) as project:
        if project.lock == Lock() and project.config.needs_pin:
            return project.lock, [MISSING_LOCK]
        drift = [*_config(project), *_patches(project), *_files(project), *_bumps(project)]
        if upstream and not drift:
            drift = list(_against_upstream(project, session))
        return project.lock, drift


def _config(project: Project) -> Iterator[Drift]:
    for name, verb in _differences(project.lock.config, section_hashes(project.config)):
        yield Drift(project.config_name, f"[{name}] was {verb} since the last sync")


def _patches(project: Project) -> Iterator[Drift]:
    hashes = {path: sha256(data) for path, data in read_patch_files(project).items()}
    for path, verb in _differences(project.lock.patches, hashes):
        yield Drift(path, f"was {verb} since the last sync")


def _files(project: Project) -> Iterator[Drift]:
    for path, digest in sorted(project.lock.owned.items()):
        data = project.read(path)
        if data is None:
            yield Drift(path, "is missing")
        elif not has_hash(data, digest):
            yield Drift(path, "was edited by hand")


def _bumps(project: Project) -> Iterator[Drift]:
    for bump in project.config.bumps:
        try:
            wanted = wanted_text(bump, project.lock.template_values)
            for text in sorted(set(current_texts(bump, project.read(bump.file))) - {wanted}):
                yield Drift(bump.file, f"says {text}, and the pin says {wanted}")
        except VendorError as error:
            yield Drift(bump.file, error.message)


def _against_upstream(project: Project, session: Session) -> Iterator[Drift]:
    """Finds what hashes cannot: a lock that was changed to agree with a changed file."""
    from pjrt_vendor.vendoring.verify import rebuilt_lock

    rebuilt = rebuilt_lock(project, session)
    for path, verb in _differences(rebuilt.owned, project.lock.owned):
        if verb != "changed" or not has_hash(project.read(path) or b"", rebuilt.owned[path]):
            yield Drift(path, f"was {verb}, compared with a rebuild from upstream")
    if rebuilt.api_version != project.lock.api_version:
        yield Drift(LOCK_NAME, f"should have api_version {rebuilt.api_version}")


def _differences(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield name, "added" if name not in old else "removed" if name not in new else "changed"
