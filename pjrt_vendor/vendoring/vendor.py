"""From a commit to the vendored files: roots and includes, rules, patches."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

from pjrt_vendor.core.errors import ConfigError, FindingError
from pjrt_vendor.core.hashing import has_hash
from pjrt_vendor.core.wording import plural
from pjrt_vendor.project.config import Config
from pjrt_vendor.project.patch_files import read_patch_files
from pjrt_vendor.project.project import Project
from pjrt_vendor.upstream.closure import Groups, collect, merged
from pjrt_vendor.upstream.moves import moves_to
from pjrt_vendor.upstream.snapshot import API_HEADER, Snapshot, Upstream
from pjrt_vendor.vendoring.edits.patching import Bases, Patched, apply_patches
from pjrt_vendor.vendoring.edits.rules import apply_rules, apply_rules_that_fit
from pjrt_vendor.vendoring.locked import locked_files

_LICENSE = "LICENSE"


@dataclass(frozen=True)
class Vendored:
    pristine: Groups
    #: Old upstream path to new, for the files that moved since the locked commit.
    moves: Mapping[str, str]
    patched: Patched

    def group(self, name: str) -> dict[str, bytes]:
        return {path: self.patched.files[path] for path in self.pristine.get(name, ())}


def vendor(
    project: Project, upstream: Upstream, commit: str | None, edits: Mapping[str, bytes]
) -> Vendored:
    """`commit` is None for a project that has only plugins."""
    config = project.config
    patch_files = read_patch_files(project)
    if commit is None:
        return Vendored({}, {}, Patched({}, patch_files, patch_files))
    snapshot = upstream.at(commit)
    locked = project.lock.commit
    earlier = upstream.at(locked) if locked and locked != commit else None
    pristine = _pristine(project, snapshot, earlier)
    old = locked_files(project.lock, upstream) if earlier else {}
    moves = moves_to(snapshot, merged(old), merged(pristine))
    bases = Bases(
        new=apply_rules(config, snapshot, pristine, moves),
        old=apply_rules_that_fit(config, earlier, old, moves) if earlier and patch_files else {},
        moves=moves,
        vendored={
            destination(config, group, path): path for group in pristine for path in pristine[group]
        },
        names=((project.lock.commit or "")[:7], commit[:7]),
    )
    return Vendored(pristine, moves, apply_patches(config.patches_dir, patch_files, bases, edits))


def refuse_conflicts(vendored: Vendored, copies_in: str) -> None:
    if paths := [posixpath.join(copies_in, path) for path in vendored.patched.conflicts]:
        title = f"upstream changed lines that your patches change, in {plural(len(paths), 'file')}:"
        raise FindingError("\n".join([title, *paths]), code="conflict")


def refuse_outdated(
    project: Project, upstream: Upstream, commit: str, edited: Mapping[str, tuple[str, str, bytes]]
) -> None:
    """An edited file becomes its patch, which would undo what a rule or patch has done since.

    `edited` goes from a path in the project to upstream's path, the old hash and the content.
    """
    now = vendor(project, upstream, commit, {}).patched.files if edited else {}
    outdated = [
        path
        for path, (file, digest, data) in edited.items()
        if now.get(file, data) != data and not has_hash(now[file], digest)
    ]
    if outdated:
        title = "these files were edited by hand, and their patches or rules have changed too:"
        raise FindingError(
            "\n".join([title, *outdated]),
            hint="Move them aside, run the command again, and redo your edits in the new files.",
            code="hand-edit",
        )


def destination(config: Config, group: str, path: str) -> str:
    """Where an upstream file goes in the project."""
    if group == "license":
        return config.source.license or _LICENSE
    file_set = config.file_sets[group]
    name = posixpath.basename(path) if file_set.flatten else path
    return posixpath.normpath(f"{file_set.into}/{name}")


def _pristine(project: Project, snapshot: Snapshot, earlier: Snapshot | None) -> Groups:
    config = project.config
    likely = [API_HEADER, *(file.upstream for file in project.lock.files.values())]
    likely += [_LICENSE] if config.source.license else []
    groups = collect(snapshot, config.file_sets, likely=likely, earlier=earlier)
    if config.source.license:
        groups["license"] = snapshot.read([_LICENSE])
        if not groups["license"]:
            raise ConfigError(
                f"upstream has no {_LICENSE} at commit {snapshot.commit[:7]}",
                hint="Remove `license` from [source].",
            )
    return groups
