"""Run the generators of `[[bindings]]`, except where their output is still good."""

from collections.abc import Mapping

from pjrt_vendor.bindings import Inputs, generator_for
from pjrt_vendor.core.hashing import has_hash, sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config.bindings import KINDS, Bindings
from pjrt_vendor.project.fingerprint import fingerprint
from pjrt_vendor.project.lock import LockedBindings
from pjrt_vendor.project.project import Project


def generate(
    project: Project, settings: Bindings, inputs: Inputs, session: Session, *, afresh: bool
) -> tuple[LockedBindings, Mapping[str, bytes]]:
    """The lock's entry and the files of one `[[bindings]]`.

    `afresh` runs the generator even if its output is still good, and believes it unless its
    version differs from the lock's.
    """
    reads = KINDS[settings.kind].reads
    digest = fingerprint([settings, *(getattr(inputs, name) for name in reads)])
    locked = next((entry for entry in project.lock.bindings if entry.inputs == digest), None)
    kept = _intact_files(project, locked) if locked else None
    if locked and kept is not None and not afresh:
        return locked, kept
    session.detail(f"generating {settings.kind} bindings into {settings.into}")
    made = generator_for(settings.kind).generate(settings, inputs, session)
    if locked and kept is not None and locked.generator != made.generator:
        return locked, kept
    hashes = {path: sha256(data) for path, data in made.files.items()}
    return LockedBindings(settings.kind, digest, made.generator, made.versions, hashes), made.files


def _intact_files(project: Project, locked: LockedBindings) -> dict[str, bytes] | None:
    found = {path: data for path in locked.files if (data := project.read(path)) is not None}
    intact = {path: data for path, data in found.items() if has_hash(data, locked.files[path])}
    return intact if len(intact) == len(locked.files) else None
