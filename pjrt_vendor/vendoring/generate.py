"""Run the generators of `[[bindings]]`, except where their output is still good."""

import importlib
from collections.abc import Mapping

from pjrt_vendor.bindings import KINDS
from pjrt_vendor.bindings.job import Generated, Inputs
from pjrt_vendor.core.hashing import has_hash, sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config.bindings import Bindings
from pjrt_vendor.project.fingerprint import fingerprint
from pjrt_vendor.project.lock import LockedBindings
from pjrt_vendor.project.project import Project


def generate(
    project: Project, settings: Bindings, inputs: Inputs, session: Session, *, afresh: bool
) -> tuple[LockedBindings, Mapping[str, bytes]]:
    """`afresh` runs the generator anyway, and believes it unless its version is another."""
    kind = KINDS[settings.kind]
    digest = fingerprint([settings, *(getattr(inputs, name) for name in kind.reads)])
    locked = next((entry for entry in project.lock.bindings if entry.inputs == digest), None)
    kept = _intact_files(project, locked) if locked else None
    if locked and kept is not None and not afresh:
        return locked, kept
    session.detail(f"generating {settings.kind} bindings into {settings.into}")
    module = importlib.import_module(f"pjrt_vendor.bindings.{kind.module}")
    made: Generated = module.generate(settings, inputs, session)
    if locked and kept is not None and locked.generator != made.generator:
        return locked, kept
    hashes = {path: sha256(data) for path, data in made.files.items()}
    return LockedBindings(settings.kind, digest, made.generator, made.versions, hashes), made.files


def _intact_files(project: Project, locked: LockedBindings) -> dict[str, bytes] | None:
    files = {}
    for path, digest in locked.files.items():
        data = project.read(path)
        if data is None or not has_hash(data, digest):
            return None
        files[path] = data
    return files
