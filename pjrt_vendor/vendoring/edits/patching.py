"""Bring each patch to the new pin, and turn the user's edits into patches."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.project.patch_files import patch_path
from pjrt_vendor.vendoring.edits.merge import merge
from pjrt_vendor.vendoring.edits.patch import HunkError, apply_patch, make_patch, try_patch
from pjrt_vendor.vendoring.edits.unified_diff import Patch, parse_patch


@dataclass(frozen=True)
class Bases:
    """The files after rules and before patches, by upstream path."""

    new: Mapping[str, bytes]
    #: At the pin being left. Empty when the commit stays.
    old: Mapping[str, bytes]
    moves: Mapping[str, str]
    #: Path in the project to upstream path, for a patch made by `git diff` in the project.
    vendored: Mapping[str, str]
    #: Short names of the old and the new commit, for conflict markers.
    names: tuple[str, str]


@dataclass(frozen=True)
class PatchOutcome:
    path: str
    #: applied, refreshed, retired, needless, unused, conflict, created, updated or removed.
    status: str
    file: str


@dataclass
class Patched:
    #: Upstream path to content, with markers where there is a conflict.
    files: dict[str, bytes]
    #: What the patches folder held, and what it is to hold.
    given: Mapping[str, bytes]
    patch_files: dict[str, bytes]
    outcomes: list[PatchOutcome] = field(default_factory=list)

    @property
    def conflicts(self) -> list[str]:
        return [outcome.file for outcome in self.outcomes if outcome.status == "conflict"]


def apply_patches(
    folder: str, patch_files: Mapping[str, bytes], bases: Bases, edits: Mapping[str, bytes]
) -> Patched:
    """`edits` are files as the user wants them. Their patches are made to fit."""
    patcher = _Patcher(folder, bases, Patched(dict(bases.new), patch_files, dict(patch_files)))
    targets = _by_target(patch_files, bases)
    failures = []
    for file, (path, patch, written_for) in targets.items():
        try:
            if file not in bases.new:
                patcher.report(path, "unused", file)
            elif file in edits:
                patcher.take(path, patch, written_for, file, edits[file], by_user=True)
            else:
                patcher.carry(path, patch, written_for, file)
        except HunkError as error:
            failures.append(f"{path} does not apply to {file}: {error}")
    if failures:
        raise FindingError(
            "\n".join(failures),
            hint="Fix the patch. Or move it aside, repeat this command, edit the vendored file "
            "and run `pjrt-vendor patch`.",
            code="patch-failed",
        )
    for file in sorted(edits.keys() & bases.new.keys() - targets.keys()):
        patcher.create(file, edits[file])
    return patcher.result


@dataclass
class _Patcher:
    folder: str
    bases: Bases
    result: Patched

    def report(self, path: str, status: str, file: str) -> None:
        self.result.outcomes.append(PatchOutcome(path, status, file))

    def carry(self, path: str, patch: Patch, written_for: str, file: str) -> None:
        new = self.bases.new[file]
        old_path = next((old for old, home in self.bases.moves.items() if home == file), file)
        old = self.bases.old.get(old_path)
        ours = None if old is None else try_patch(patch, old)
        if old is None or ours is None or ours == old:
            # There is no edit to carry over, so the patch must be meant for the new file.
            content = apply_patch(patch, new)
            if content == new:
                self.report(path, "needless", file)
                return
        else:
            was, now = self.bases.names
            content, is_clean = merge(old, ours, new, (path, f"upstream {was}", f"upstream {now}"))
            if not is_clean:
                self.result.files[file] = content
                self.report(path, "conflict", file)
                return
        self.take(path, patch, written_for, file, content, by_user=False)

    def take(
        self, path: str, patch: Patch, written_for: str, file: str, content: bytes, *, by_user: bool
    ) -> None:
        """Make `content` the file's, and its patch say so."""
        new, patch_files = self.bases.new[file], self.result.patch_files
        self.result.files[file] = content
        if content == new:
            del patch_files[path]
            self.report(path, "removed" if by_user else "retired", file)
        elif written_for == file and try_patch(patch, new) == content:
            self.report(path, "applied", file)
        else:
            del patch_files[path]
            if path == patch_path(self.folder, written_for):
                path = patch_path(self.folder, file, patch_files)
            patch_files[path] = make_patch(file, new, content, patch.description)
            self.report(path, "updated" if by_user else "refreshed", file)

    def create(self, file: str, content: bytes) -> None:
        if content != self.bases.new[file]:
            path = patch_path(self.folder, file, self.result.patch_files)
            self.result.files[file] = content
            self.result.patch_files[path] = make_patch(file, self.bases.new[file], content)
            self.report(path, "created", file)


def _by_target(patch_files: Mapping[str, bytes], bases: Bases) -> dict[str, tuple[str, Patch, str]]:
    """Each patched file's path at the new pin, with its patch and the path that this names."""
    targets: dict[str, tuple[str, Patch, str]] = {}
    for path, data in patch_files.items():
        patch = parse_patch(path, data)
        written_for = _named_file(path, patch, bases)
        file = bases.moves.get(written_for, written_for)
        if file in targets:
            raise FindingError(
                f"{targets[file][0]} and {path} both patch {file}",
                hint="Join them: a file has one patch.",
                code="bad-patch",
            )
        targets[file] = path, patch, written_for
    return targets


def _named_file(path: str, patch: Patch, bases: Bases) -> str:
    """A header's path is only ever looked up, so it cannot lead a write anywhere."""
    for header in patch.paths:
        parts = header.split("/")
        for tail in ("/".join(parts[start:]) for start in range(len(parts))):
            if tail in bases.new or tail in bases.old:
                return tail
            if tail in bases.vendored:
                return bases.vendored[tail]
    header = patch.paths[0]
    if header.startswith("/") or ".." in header.split("/"):
        raise FindingError(
            f"{path} names {header}, which is not a vendored file",
            hint="Write upstream's path in its --- and +++ lines.",
            code="bad-patch",
        )
    return header.removeprefix("b/")
