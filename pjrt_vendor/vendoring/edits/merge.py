"""Three-way merges, by git."""

import re
import tempfile
from pathlib import Path

from pjrt_vendor.core.encoding import normalize
from pjrt_vendor.core.errors import OutsideError
from pjrt_vendor.core.git import run_git
from pjrt_vendor.core.paths import write_tree

_MARKER = re.compile(rb"(?m)^(?:([<|>])\1{6}(?: .*)?|={7})$")


def merge(
    base: bytes, ours: bytes, theirs: bytes, labels: tuple[str, str, str]
) -> tuple[bytes, bool]:
    """The merged content, and whether it is free of conflicts. `labels` go ours, base, theirs."""
    if base == theirs:
        return ours, True
    sides = {"ours": normalize(ours), "base": normalize(base), "theirs": normalize(theirs)}
    with tempfile.TemporaryDirectory(prefix="pjrt-vendor-") as name:
        folder = write_tree(Path(name), sides)
        options = [option for label in labels for option in ("-L", label)]
        result = run_git("-C", folder, "merge-file", "--stdout", "--diff3", *options, *sides)
    if not 0 <= result.status <= 127:
        raise OutsideError(
            f"git cannot merge {labels[0]}: {result.err}",
            hint="A patch can edit only a text file.",
            code="git",
        )
    return result.out, result.status == 0


def marker_lines(data: bytes) -> list[int]:
    """The numbers of the lines that are conflict markers."""
    return [data.count(b"\n", 0, match.start()) + 1 for match in _MARKER.finditer(data)]
