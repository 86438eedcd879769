"""`upgrade`: move everything to a new pin, or stop with copies for the user to mend."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pjrt_vendor.core.errors import FindingError, UsageError, VendorError
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.core.wording import plural
from pjrt_vendor.project import pending
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.project.project import Project, changing_project
from pjrt_vendor.project.writer import write_files
from pjrt_vendor.vendoring.build import build
from pjrt_vendor.vendoring.changes import compare_with_lock
from pjrt_vendor.vendoring.context import Context
from pjrt_vendor.vendoring.edits.merge import marker_lines
from pjrt_vendor.vendoring.outcome import Conflict, Outcome
from pjrt_vendor.vendoring.pin import choose_pin
from pjrt_vendor.vendoring.plan import hand_edit_hashes, make_plan, refuse_hand_edits
from pjrt_vendor.vendoring.sync import warn_of_idle_patches
from pjrt_vendor.vendoring.validate import validate
from pjrt_vendor.vendoring.vendor import Vendored, refuse_outdated, vendor

_NEXT_STEP = "then run `pjrt-vendor upgrade --continue` (or --abort). The project is unchanged."


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    force: bool = False
    ignore_requirements: bool = False


def upgrade(session: Session, revision: str | None, tag: str | None, options: Options) -> Outcome:
    """With neither a revision nor a tag, to the latest release."""
    with changing_project(session) as project:
        if not options.dry_run:
            pending.refuse_if_pending(project)
        context = Context(project, session)
        with context.reading_ahead():
            ignore = options.ignore_requirements
            pin = choose_pin(context, revision, tag, ignore_requirements=ignore)
            return _move(context, pin, options, {}, None)


def continue_upgrade(session: Session, options: Options) -> Outcome:
    with changing_project(session) as project:
        waiting = pending.read_pending(project)
        edits = pending.edited_copies(project, waiting)
        _refuse_other_pin(project, waiting)
        context = Context(project, session)
        copies = {pending.copy_path(f): (f, waiting.copies[f], edits[f]) for f in edits}
        refuse_outdated(context, waiting.commit, copies)
        _refuse_markers(edits)
        return _move(context, Pin(waiting.commit, waiting.release), options, edits, waiting)


def abort_upgrade(session: Session) -> None:
    with changing_project(session) as project:
        pending.require_pending(project)
        write_files(project.root, pending.clearing(project))


def _move(
    context: Context,
    pin: Pin,
    options: Options,
    edits: Mapping[str, bytes],
    waiting: pending.Pending | None,
) -> Outcome:
    project = context.project
    discard = hand_edit_hashes(project) if options.force else waiting.discard if waiting else {}
    if pin.commit != project.lock.commit:
        refuse_hand_edits(project, discard)
    vendored = vendor(context, pin.commit, edits)
    comparison = compare_with_lock(context, pin, vendored)
    outcome = Outcome(context.locked_pin, pin, vendored.patched.outcomes, comparison=comparison)
    warn_of_idle_patches(context.session, vendored)
    if failure := _obstacle(context, vendored, options):
        output = failure.message.partition("\n")[2]
        named = (path for path in vendored.patched.files if path in output)
        blamed = vendored.patched.conflicts or named
        conflicts = [Conflict(path, pending.copy_path(path)) for path in blamed]
        if not options.dry_run:
            _wait(project, pin, discard, vendored, edits, waiting)
        return replace(outcome, conflicts=conflicts, failure=failure)
    try:
        built = build(context, pin, vendored)
    except VendorError as error:
        # The report often says why a generator or a bump no longer works.
        return replace(outcome, failure=error)
    plan = make_plan(project, built, discard=discard)
    if not options.dry_run:
        write_files(project.root, plan.writes | (pending.clearing(project) if waiting else {}))
    return replace(outcome, files=plan.files, changed=bool(plan.writes))


def _obstacle(context: Context, vendored: Vendored, options: Options) -> FindingError | None:
    """What the user must mend in copies of the new files before the upgrade can go on."""
    if conflicts := vendored.patched.conflicts:
        paths = conflicts if options.dry_run else [pending.copy_path(path) for path in conflicts]
        title = f"upstream changed lines that your patches change, in {plural(len(paths), 'file')}:"
        failure: FindingError | None = FindingError(
            "\n".join([title, *paths]),
            hint=f"Resolve the conflict markers there, {_NEXT_STEP}",
            code="conflict",
        )
    elif failure := validate(context, vendored, "" if options.dry_run else pending.COPIES_DIR):
        failure.hint = f"Mend the new files in {pending.COPIES_DIR}, or the config, {_NEXT_STEP}"
    if failure and options.dry_run:
        failure.hint = "Without --dry-run, you get copies of the new files to mend."
    return failure


def _wait(
    project: Project,
    pin: Pin,
    discard: Mapping[str, str],
    vendored: Vendored,
    edits: Mapping[str, bytes],
    waiting: pending.Pending | None,
) -> None:
    """Store the upgrade, with copies of the files in conflict, or of all if validation failed."""
    files = vendored.patched.files
    earlier = waiting.copies if waiting else {}
    wanted = {*(vendored.patched.conflicts or files), *earlier}
    copies = {path: files[path] for path in sorted(wanted) if path in files and path not in edits}
    state = pending.Pending(
        commit=pin.commit or project.pinned_commit(),
        release=pin.release,
        discard=discard,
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


def _refuse_other_pin(project: Project, waiting: pending.Pending) -> None:
    if waiting.old_commit != project.lock.commit:
        raise UsageError(
            "the pin has changed since the upgrade stopped",
            hint=f"Keep what you need of {pending.COPIES_DIR}, run `pjrt-vendor upgrade --abort`, "
            "and start again.",
            code="upgrade-pending",
        )
