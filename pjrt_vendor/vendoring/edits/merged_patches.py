"""Apply patches that two branches have both changed.

Git merges a patch as text, which gives conflicts that are none, and hunks of two pins in one file.
So each side's patches are carried to the pin, and the files that they give are merged.
"""

from collections.abc import Mapping
from dataclasses import replace

from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.markers import marker_lines
from pjrt_vendor.project.versions import Merge
from pjrt_vendor.vendoring.edits.merge import merge
from pjrt_vendor.vendoring.edits.patching import Bases, Edits, Patched, PatchOutcome, apply_patches

_LABELS = ("your branch", "before both branches", "the other branch")


def apply_merged_patches(
    folder: str,
    patch_files: Mapping[str, bytes],
    merges: Mapping[str, Merge],
    bases: Bases,
    edits: Edits,
) -> Patched:
    base, ours, theirs = (
        apply_patches(folder, _side(patch_files, merges, side), bases, Edits())
        for side in range(len(Merge._fields))
    )
    kept = theirs if ours.conflicts and not theirs.conflicts else ours
    wanted: dict[str, bytes] = {}
    unresolved: dict[str, bytes] = {}
    for file, original in bases.files.items():
        versions = base.files[file], ours.files[file], theirs.files[file]
        if len(set(versions)) > 1 and file not in edits.files:
            content = merge(*versions, _LABELS)[0]
            content = edits.resolutions.get(sha256(content), content)
            (unresolved if marker_lines(content, original) else wanted)[file] = content
    result = apply_patches(
        folder, kept.given, bases, replace(edits, files={**wanted, **edits.files})
    )
    result.given = patch_files
    result.by_branches = not (ours.conflicts or theirs.conflicts)
    result.files |= unresolved
    result.outcomes = [each for each in result.outcomes if each.file not in unresolved] + [
        PatchOutcome(each.path, "conflict", each.file)
        for each in {(o.path, o.file): o for o in ours.outcomes + theirs.outcomes}.values()
        if each.file in unresolved
    ]
    return result


def _side(
    patch_files: Mapping[str, bytes], merges: Mapping[str, Merge], side: int
) -> dict[str, bytes]:
    versions = {p: merges[p][side] if p in merges else data for p, data in patch_files.items()}
    return {path: data for path, data in versions.items() if data}
