"""Take over the generated files that a project's old script left where a generator writes."""

from dataclasses import replace

from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.lock import LOCK_NAME, LockedBindings, dump_lock
from pjrt_vendor.project.project import Project
from pjrt_vendor.vendoring.outcome import Outcome
from pjrt_vendor.vendoring.plan import refuse_losses

#: Stands in the lock for the generator, so that `check --upstream` knows it cannot verify them.
_OLD_SCRIPT = "the project's earlier script"


def generated_in_the_way(outcome: Outcome) -> list[str]:
    generated = {path for entry in outcome.plan.lock.bindings for path in entry.files}
    return [path for path in outcome.plan.foreign if path in generated]


def keep_generated(project: Project, outcome: Outcome, session: Session) -> Outcome:
    """Change a plan that would replace those files into one that locks them as they are.

    They are generated anew when their inputs next change. Any other loss is refused.
    """
    plan, paths = outcome.plan, generated_in_the_way(outcome)
    refuse_losses(
        project, replace(plan, foreign=[path for path in plan.foreign if path not in paths])
    )
    if not paths:
        return outcome
    hashes = {path: sha256(project.read(path) or b"") for path in paths}

    def keeping(entry: LockedBindings) -> LockedBindings:
        if not entry.files.keys() & hashes.keys():
            return entry
        files = {path: hashes.get(path, digest) for path, digest in entry.files.items()}
        return replace(entry, generator=_OLD_SCRIPT, files=files)

    lock = replace(plan.lock, bindings=tuple(map(keeping, plan.lock.bindings)))
    writes = {path: data for path, data in plan.writes.items() if path not in hashes}
    files = [replace(f, status="unchanged") if f.path in hashes else f for f in plan.files]
    title = (
        "these files differ from what their generator writes now. They stay as they are until "
        "the next upgrade that affects them; to regenerate them now, delete one and run "
        "`pjrt-vendor sync`:"
    )
    session.warn("\n".join([title, *paths]))
    writes[LOCK_NAME] = dump_lock(lock)
    return replace(outcome, plan=replace(plan, lock=lock, writes=writes, files=files, foreign=[]))
