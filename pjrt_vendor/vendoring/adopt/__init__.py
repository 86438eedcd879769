"""`init --adopt`: take over a tree that was vendored by hand, and change no byte of it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from pjrt_vendor.core.errors import FindingError, UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.core.wording import plural
from pjrt_vendor.project.config.files import FileSet
from pjrt_vendor.project.lock import LOCK_NAME, Lock, Pin
from pjrt_vendor.project.project import Project
from pjrt_vendor.project.writer import exclusive, write_files
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.upstream.closure import USUAL_ROOTS, is_glob, matches_any, merged, references
from pjrt_vendor.upstream.history import open_history
from pjrt_vendor.upstream.snapshot import Snapshot, Upstream
from pjrt_vendor.vendoring import pipeline
from pjrt_vendor.vendoring.adopt.config_draft import ConfigDraft
from pjrt_vendor.vendoring.adopt.discover import SUFFIXES, Folder, find_folder, match_copies
from pjrt_vendor.vendoring.outcome import Outcome
from pjrt_vendor.vendoring.pin import release_or_warning, resolve_revision, warn_of_mismatch
from pjrt_vendor.vendoring.vendor import Vendored


def adopt_project(
    config_path: Path, session: Session, revision: str | None, tag: str | None
) -> tuple[list[str], Outcome]:
    """Take over files that were vendored by hand. Returns the written paths too."""
    with exclusive(config_path.parent, session):
        outcome, writes = _adopt(session, config_path, revision, tag)
        write_files(config_path.parent, writes)
    return list(writes), outcome


def _adopt(
    session: Session, config_path: Path, revision: str | None, tag: str | None
) -> tuple[Outcome, dict[str, bytes | None]]:
    if (config_path.parent / LOCK_NAME).exists():
        raise UsageError(
            f"{LOCK_NAME} exists, so there is nothing left to adopt",
            hint="To keep edits to vendored files, run `pjrt-vendor patch`.",
            code="exists",
        )
    draft = ConfigDraft(config_path)
    project = Project(
        config_path.parent, config_path.name, draft.without_file_sets(), Lock(), session.folder
    )
    upstream = Upstream(project.source_url, session)
    catalog = Catalog(project.releases.url, session)
    tag = tag and catalog.get(tag).tag
    commit, folders = _locate(project, upstream, catalog, session, draft, revision, tag)
    snapshot = upstream.at(commit)
    copies = {}
    for group in SUFFIXES:
        found = match_copies(folders[group], snapshot) if group in folders else {}
        exclude = draft.paths(group, "exclude")
        copies[group] = {path: found[path] for path in found if not matches_any(path, exclude)}
        if copies[group]:
            folder = folders[group]
            wanted = FileSet(
                folder.into, tuple(draft.paths(group, "files")), tuple(exclude), folder.flatten
            )
            draft.set_files(group, _file_set(session, wanted, copies[group], snapshot))
        else:
            draft.drop(group, session)
    if not merged(copies):
        raise _nothing_found()
    if tag:
        draft.track_releases()
    project = replace(project, config=draft.config())
    if tag:
        warn_of_mismatch(catalog, session, commit, tag)
    elif project.config.tracks_releases:
        tag = release_or_warning(project, catalog, session, commit)
    options = pipeline.Options(edits=merged(copies), validate=False)
    outcome = pipeline.run(project, Pin(commit, tag), upstream, catalog, session, options)
    _refuse_other_patches(outcome.vendored)
    return outcome, draft.writes() | outcome.plan.writes


def _locate(
    project: Project,
    upstream: Upstream,
    catalog: Catalog,
    session: Session,
    draft: ConfigDraft,
    revision: str | None,
    tag: str | None,
) -> tuple[str, dict[str, Folder]]:
    """The commit that the files came from, and the folders that they are in."""

    def find_folders(paths: Collection[str]) -> dict[str, Folder]:
        found = {g: find_folder(project, g, draft.folder(g), paths) for g in SUFFIXES}
        return {group: folder for group, folder in found.items() if folder}

    if revision:
        commit = resolve_revision(project, upstream, catalog, session, revision)
        return commit, find_folders(upstream.at(commit).ids)
    with open_history(upstream) as history:
        folders = find_folders(history.paths())
        copies = [copy for folder in folders.values() for copy in folder.copies.values()]
        origin = history.origin_of(copies) if copies else None
    if origin is None:
        raise _nothing_found()
    paths = [path for copy in copies for path in copy.candidates]
    return _release_commit_alike(upstream, catalog, origin, paths, tag) or origin, folders


def _release_commit_alike(
    upstream: Upstream, catalog: Catalog, origin: str, paths: list[str], tag: str | None
) -> str | None:
    """Many commits in a row hold the same files. The release's own is the best name for them."""
    commit = catalog.get(tag).commit if tag else None
    if commit is None:
        return None
    try:
        ours, theirs = upstream.at(origin).ids, upstream.at(commit).ids
    except UsageError:
        return None
    return commit if all(ours.get(path) == theirs.get(path) for path in paths) else None


def _file_set(
    session: Session, wanted: FileSet, copies: Mapping[str, bytes], snapshot: Snapshot
) -> FileSet:
    """`wanted`, with roots and exclusions whose closure is exactly `copies`."""
    needs = {
        path: set(references(path, data, snapshot.ids))
        for path, data in snapshot.read(copies).items()
    }
    usual = [root for roots in USUAL_ROOTS.values() for root in roots]
    roots = [
        root
        for root in wanted.files or usual
        if root in copies or (is_glob(root) and any(matches_any(path, [root]) for path in copies))
    ]
    named = {path for path in snapshot.ids if matches_any(path, roots)}
    included = set().union(*needs.values())
    reached: set[str] = set()
    # The files that nothing includes come first, so that the others need not be roots.
    for path in sorted(copies, key=lambda path: (path not in named, path in included, path)):
        if path not in reached and path not in named:
            roots.append(path)
        found = {path}
        while found := (found & copies.keys()) - reached:
            reached |= found
            found = set().union(*(needs[file] for file in found))
    absent = (included | named) - copies.keys()
    missing = sorted(path for path in absent if not matches_any(path, wanted.exclude))
    if missing:
        count = plural(len(missing), "file")
        title = f"excluded {count} that the roots need and {wanted.into} lacks:"
        session.warn("\n".join([title, *missing]))
    return replace(wanted, files=tuple(roots), exclude=(*wanted.exclude, *missing))


def _refuse_other_patches(vendored: Vendored) -> None:
    for patch in vendored.patched.outcomes:
        if patch.status in ("updated", "removed"):
            raise FindingError(
                f"{patch.path} does not give the {patch.file} that the project has",
                hint="Move it out of the patches folder; adoption then writes one that does.",
                code="patch-failed",
            )


def _nothing_found() -> UsageError:
    return UsageError(
        "found no header or proto of XLA's in this project",
        hint="Run it in the project's top folder, or name the folders: write a pjrt-vendor.toml "
        "with `into` under [headers] and [protos].",
        code="nothing-to-adopt",
    )
