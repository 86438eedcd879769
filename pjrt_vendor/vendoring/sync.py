"""`sync` and `patch`: rebuild the project at its locked pin."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from pjrt_vendor.core.encoding import normalize
from pjrt_vendor.core.errors import OutsideError, UsageError, did_you_mean
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.fingerprint import section_hashes
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.project.pending import refuse_if_pending
from pjrt_vendor.project.project import Project, changing_project
from pjrt_vendor.project.writer import write_files
from pjrt_vendor.releases.catalog import Catalog, open_upstreams
from pjrt_vendor.upstream.snapshot import Upstream
from pjrt_vendor.vendoring import pipeline, requirements
from pjrt_vendor.vendoring.outcome import Outcome
from pjrt_vendor.vendoring.pin import Pins
from pjrt_vendor.vendoring.plan import hand_edit_hashes, hand_edits
from pjrt_vendor.vendoring.vendor import Vendored, refuse_outdated, vendor


def sync(root: Path, session: Session, *, force: bool) -> Outcome:
    with changing_project(root, session) as project:
        options = pipeline.Options(discard=hand_edit_hashes(project) if force else {})
        return _rebuild(project, *open_upstreams(project, session), session, options)


def save_patches(root: Path, session: Session, names: Sequence[Path]) -> Outcome:
    """Save the edits to the named files, or to all vendored ones, as their patches."""
    with changing_project(root, session) as project:
        commit, files = project.pinned_commit(), project.lock.files
        refuse_if_pending(project)
        upstream, catalog = open_upstreams(project, session)
        chosen = {_vendored_path(project, name) for name in names} or set(files)
        edited = {path: data for path, data in hand_edits(project).items() if path in files}
        refuse_outdated(
            project,
            upstream,
            commit,
            {p: (files[p].upstream, files[p].sha256, normalize(edited[p])) for p in edited},
        )
        saving = edited.keys() & chosen
        staying = vendor(project, upstream, commit, {}).patched.files if saving else {}
        options = pipeline.Options(
            edits={files[path].upstream: normalize(edited[path]) for path in saving},
            # An edit that is in its patch now may leave the disk, as it does when `into` changes.
            discard={p: sha256(edited[p]) for p in saving if files[p].upstream in staying},
            leave=edited.keys() - chosen,
        )
        return _rebuild(project, upstream, catalog, session, options)


def warn_of_idle_patches(session: Session, vendored: Vendored) -> None:
    for patch in vendored.patched.outcomes:
        if patch.status == "needless":
            session.warn(f"{patch.path} is needless: {patch.file} has its change already")
        elif patch.status == "unused":
            session.warn(f"{patch.path} is kept but unused: {patch.file} is not vendored")


def _rebuild(
    project: Project,
    upstream: Upstream,
    catalog: Catalog,
    session: Session,
    options: pipeline.Options,
) -> Outcome:
    pin = _locked_pin(project, upstream, catalog, session)
    outcome = pipeline.run(project, pin, upstream, catalog, session, options)
    write_files(project.root, outcome.plan.writes)
    warn_of_idle_patches(session, outcome.vendored)
    return outcome


def _locked_pin(project: Project, upstream: Upstream, catalog: Catalog, session: Session) -> Pin:
    """The locked pin, with a release looked up and judged if the config has new needs of one."""
    config, lock = project.config, project.lock
    if not config.needs_pin:
        return lock.pin
    commit, sections = project.pinned_commit(), section_hashes(config)
    is_new = any(sections.get(name) != lock.config.get(name) for name in ("plugins", "releases"))
    if not (config.tracks_releases and is_new):
        return lock.pin
    if tag := lock.release or Pins(project, upstream, catalog, session).release_or_warning(commit):
        with contextlib.suppress(OutsideError):  # A warning is no reason to need the network.
            requirements.enforce(project, catalog, session, tag, ignore=True)
    return Pin(commit, tag)


def _vendored_path(project: Project, name: Path) -> str:
    """A file's key in the lock, from its path on disk or upstream."""
    files = project.lock.files
    for path, file in files.items():
        is_same = os.path.realpath(project.start / name) == os.path.realpath(project.root / path)
        if is_same or name.as_posix() in (path, file.upstream):
            return path
    raise UsageError(
        f"{name} is not a vendored file, so it cannot have a patch",
        hint=did_you_mean(name.as_posix(), files) or "The lock lists them under [files].",
    )
