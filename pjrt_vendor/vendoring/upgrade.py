"""`upgrade`: move everything to a new pin, or stop with copies for the user to fix."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from pjrt_vendor.core.errors import FindingError, UsageError
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.project import pending
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.project.project import Project, changing_project
from pjrt_vendor.project.writer import write_files
from pjrt_vendor.releases.catalog import Catalog, open_upstreams
from pjrt_vendor.upstream.snapshot import Upstream
from pjrt_vendor.vendoring import pipeline
from pjrt_vendor.vendoring.changes import compare_with_lock
from pjrt_vendor.vendoring.edits.merge import marker_lines
from pjrt_vendor.vendoring.locked import locked_files
from pjrt_vendor.vendoring.outcome import Conflict, Outcome, StoppedError
from pjrt_vendor.vendoring.pin import Pins
from pjrt_vendor.vendoring.plan import hand_edit_hashes, refuse_hand_edits
from pjrt_vendor.vendoring.sync import warn_of_idle_patches
from pjrt_vendor.vendoring.validate import ValidationError
from pjrt_vendor.vendoring.vendor import refuse_outdated

_NEXT_STEP = "then run `pjrt-vendor upgrade --continue` (or --abort). The project is unchanged."


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    force: bool = False
    ignore_requirements: bool = False


def upgrade(
    root: Path, session: Session, revision: str | None, tag: str | None, options: Options
) -> Outcome:
    """Move to a revision, a release or both; with neither, to the latest release."""
    with changing_project(root, session) as project, ThreadPoolExecutor(1) as background:
        if not options.dry_run:
            pending.refuse_if_pending(project)
        upstream, catalog = open_upstreams(project, session)
        # Fetch the old pin's files meanwhile. A failure shows when they are asked for again.
        background.submit(locked_files, project.lock, upstream)
        pins = Pins(project, upstream, catalog, session, options.ignore_requirements)
        pin = pins.choose(revision, tag)
        return _move(project, pin, upstream, catalog, session, options, None)


def continue_upgrade(root: Path, session: Session, options: Options) -> Outcome:
    with changing_project(root, session) as project:
        state = pending.read_pending(project)
        edits = pending.edited_copies(project, state)
        _refuse_other_pin(project, state)
        upstream, catalog = open_upstreams(project, session)
        copies = {pending.copy_path(f): (f, state.copies[f], edits[f]) for f in edits}
        refuse_outdated(project, upstream, state.commit, copies)
        _refuse_markers(edits)
        pin = Pin(state.commit, state.release)
        return _move(project, pin, upstream, catalog, session, options, state)


def abort_upgrade(root: Path, session: Session) -> None:
    with changing_project(root, session) as project:
        pending.require_pending(project)
        write_files(project.root, pending.clearing(project))


def _move(
    project: Project,
    pin: Pin,
    upstream: Upstream,
    catalog: Catalog,
    session: Session,
    options: Options,
    state: pending.Pending | None,
) -> Outcome:
    discard = hand_edit_hashes(project) if options.force else state.discard if state else {}
    if pin.commit != project.lock.commit:
        refuse_hand_edits(project, discard)
    steps = pipeline.Options(
        edits=pending.edited_copies(project, state) if state else {},
        discard=discard,
        copies_in="" if options.dry_run else pending.COPIES_DIR,
    )

    def reported(outcome: Outcome) -> Outcome:
        warn_of_idle_patches(session, outcome.vendored)
        comparison = compare_with_lock(project, upstream, catalog, session, pin, outcome.vendored)
        return replace(outcome, comparison=comparison)

    try:
        outcome = reported(pipeline.run(project, pin, upstream, catalog, session, steps))
    except StoppedError as stop:
        stop.outcome = reported(stop.outcome)
        if stop.code in ("conflict", "validation"):
            _ask_for_edits(stop, options.dry_run)
            if not options.dry_run:
                _save_pending(project, stop.outcome, steps, state)
        raise
    if not options.dry_run:
        clearing = pending.clearing(project) if state else {}
        write_files(project.root, outcome.plan.writes | clearing)
    return outcome


def _ask_for_edits(stop: StoppedError, dry_run: bool) -> None:
    """Say which copies of the new files the user must edit before the upgrade can go on."""
    if isinstance(stop.cause, ValidationError):
        paths = stop.cause.files
        stop.hint = f"Fix the new files in {pending.COPIES_DIR}, or the config, {_NEXT_STEP}"
    else:
        paths = stop.outcome.vendored.patched.conflicts
        stop.hint = f"Resolve the conflict markers there, {_NEXT_STEP}"
    if dry_run:
        stop.hint = "Without --dry-run, you get copies of the new files to fix."
    conflicts = [Conflict(path, pending.copy_path(path)) for path in paths]
    stop.outcome = replace(stop.outcome, conflicts=conflicts)


def _save_pending(
    project: Project,
    outcome: Outcome,
    steps: pipeline.Options,
    earlier_state: pending.Pending | None,
) -> None:
    """Store the upgrade, with copies of the files in conflict, or of all if validation failed."""
    pin, vendored, edits = outcome.new, outcome.vendored, steps.edits
    files = vendored.patched.files
    earlier = earlier_state.copies if earlier_state else {}
    wanted = {*(vendored.patched.conflicts or files), *earlier}
    copies = {path: files[path] for path in sorted(wanted) if path in files and path not in edits}
    state = pending.Pending(
        commit=pin.commit or project.pinned_commit(),
        release=pin.release,
        discard=steps.discard,
        old_commit=project.lock.commit,
        # An edited copy keeps its first hash, so that it still counts as edited.
        copies={path: earlier[path] for path in edits} | {p: sha256(copies[p]) for p in copies},
    )
    write_files(project.root, pending.saving(state, copies))


def _refuse_markers(edits: Mapping[str, bytes]) -> None:
    marked = [
        f"{pending.copy_path(path)}:{lines[0]}"
        for path, data in edits.items()
        if (lines := marker_lines(data))
    ]
    if marked:
        raise FindingError(
            "\n".join(["conflict markers are left in:", *marked]),
            hint=f"Remove them, {_NEXT_STEP}",
            code="conflict",
        )


def _refuse_other_pin(project: Project, state: pending.Pending) -> None:
    if state.old_commit != project.lock.commit:
        raise UsageError(
            "the pin has changed since the upgrade stopped",
            hint=f"Keep what you need of {pending.COPIES_DIR}, run `pjrt-vendor upgrade --abort`, "
            "and start again.",
            code="upgrade-pending",
        )
