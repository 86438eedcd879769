"""`sync` and `patch`: rebuild the project at its locked pin."""

import contextlib
import os
from collections.abc import Collection, Mapping, Sequence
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
from pjrt_vendor.vendoring import requirements
from pjrt_vendor.vendoring.build import build
from pjrt_vendor.vendoring.context import Context
from pjrt_vendor.vendoring.outcome import Outcome
from pjrt_vendor.vendoring.pin import release_or_warning
from pjrt_vendor.vendoring.plan import hand_edit_hashes, hand_edits, make_plan
from pjrt_vendor.vendoring.validate import validate
from pjrt_vendor.vendoring.vendor import Vendored, refuse_outdated, vendor


def sync(session: Session, *, force: bool) -> Outcome:
    with changing_project(session) as project:
        context = Context(project, session)
        pin = _locked_pin(context)
        discard = hand_edit_hashes(project) if force else {}
        return _rebuild(context, pin, vendor(context, pin.commit, {}), discard)


def save_patches(session: Session, names: Sequence[Path]) -> Outcome:
    """Save the edits to the named files, or to all vendored ones, as their patches."""
    with changing_project(session) as project:
        context, commit, files = (
            Context(project, session),
            project.pinned_commit(),
            project.lock.files,
        )
        refuse_if_pending(project)
        chosen = {_vendored_path(project, name) for name in names} or set(files)
        edited = {path: data for path, data in hand_edits(project).items() if path in files}
        refuse_outdated(
            context,
            commit,
            {p: (files[p].upstream, files[p].sha256, normalize(edited[p])) for p in edited},
        )
        saving = {files[path].upstream: path for path in edited.keys() & chosen}
        vendored = vendor(context, commit, {f: normalize(edited[p]) for f, p in saving.items()})
        # An edit that is in its patch now may leave the disk, as it does when `into` has changed.
        saved = {p: sha256(edited[p]) for f, p in saving.items() if f in vendored.patched.files}
        return _rebuild(context, _locked_pin(context), vendored, saved, edited.keys() - chosen)


def warn_of_idle_patches(session: Session, vendored: Vendored) -> None:
    for patch in vendored.patched.outcomes:
        if patch.status == "needless":
            session.warn(f"{patch.path} is needless: {patch.file} has its change already")
        elif patch.status == "unused":
            session.warn(f"{patch.path} is kept but unused: {patch.file} is not vendored")


def _rebuild(
    context: Context,
    pin: Pin,
    vendored: Vendored,
    discard: Mapping[str, str],
    leave: Collection[str] = (),
) -> Outcome:
    project = context.project
    if failure := validate(context, vendored):
        raise failure
    plan = make_plan(project, build(context, pin, vendored), discard=discard, leave=leave)
    write_files(project.root, plan.writes)
    warn_of_idle_patches(context.session, vendored)
    return Outcome(
        context.locked_pin, pin, vendored.patched.outcomes, plan.files, bool(plan.writes)
    )


def _locked_pin(context: Context) -> Pin:
    """The locked pin, with a release looked up and judged if the config has new needs of one."""
    project, config, lock = context.project, context.project.config, context.project.lock
    if not config.needs_pin:
        return context.locked_pin
    commit, sections = project.pinned_commit(), section_hashes(config)
    is_new = any(sections.get(name) != lock.config.get(name) for name in ("plugins", "releases"))
    if not (config.tracks_releases and is_new):
        return context.locked_pin
    if tag := lock.release or release_or_warning(context, commit):
        with contextlib.suppress(OutsideError):  # A warning is no reason to need the network.
            requirements.enforce(context, tag, ignore=True)
    return Pin(commit, tag)


def _vendored_path(project: Project, name: Path) -> str:
    """A file's key in the lock, from its path on disk or upstream."""
    files = project.lock.files
    for path, file in files.items():
        is_same = os.path.realpath(name) == os.path.realpath(project.root / path)
        if is_same or name.as_posix() in (path, file.upstream):
            return path
    raise UsageError(
        f"{name} is not a vendored file, so it cannot have a patch",
        hint=did_you_mean(name.as_posix(), files) or "The lock lists them under [files].",
    )
