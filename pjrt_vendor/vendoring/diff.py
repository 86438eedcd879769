"""`diff`: compare two commits or releases, with no change to any project."""

from dataclasses import replace

from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config.files import FileSet
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.catalog import open_upstreams
from pjrt_vendor.upstream.closure import USUAL_ROOTS, Groups, collect, is_glob, matches_any, merged
from pjrt_vendor.upstream.moves import likely_homes, moves_to
from pjrt_vendor.upstream.snapshot import Snapshot
from pjrt_vendor.vendoring.changes import Comparison, finish, release_changes, source_changes
from pjrt_vendor.vendoring.pin import Pins


def diff(
    project: Project, session: Session, old_name: str, new_name: str
) -> tuple[Pin, Pin, Comparison]:
    upstream, catalog = open_upstreams(project, session)
    old, new = Pins(project, upstream, catalog, session).named(old_name, new_name)
    tags = old.release, new.release
    changes = release_changes(project, catalog, session, tags, tags)
    if old.commit and new.commit and old.commit != new.commit:
        before, after = upstream.at(old.commit), upstream.at(new.commit)
        old_files, new_files = _files(project, before, after), _files(project, after, before)
        moves = moves_to(after, merged(old_files), merged(new_files))
        changes += source_changes(session, old_files, new_files, moves)
    in_project = (project.root / project.config_name).exists()
    return old, new, finish(project, changes, in_project=in_project)


def _files(project: Project, snapshot: Snapshot, other: Snapshot) -> Groups:
    """The project's roots, or the usual ones, wherever this commit keeps them."""
    usual = {group: FileSet(".", roots) for group, roots in USUAL_ROOTS.items()}
    file_sets = {
        group: replace(
            file_set,
            files=tuple(home for root in file_set.files for home in _homes(root, snapshot, other)),
        )
        for group, file_set in (project.config.file_sets or usual).items()
    }
    return collect(snapshot, file_sets)


def _homes(root: str, snapshot: Snapshot, other: Snapshot) -> list[str]:
    if root in snapshot.ids:
        return [root]
    if is_glob(root):
        return [path for path in snapshot.ids if matches_any(path, [root])]
    homes = likely_homes(root, snapshot, other)
    return homes if len(homes) == 1 else []
