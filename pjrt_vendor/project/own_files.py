"""List the files of a project that a person wrote or copied, as opposed to build output."""

import os
from pathlib import Path

_OUTPUT_FOLDERS = {"build", "dist", "node_modules", "target", "venv", "zig-out", "_build"}


def list_files(root: Path) -> list[str]:
    """What git tracks or would track; outside a repository, all but the usual output folders."""
    import git

    listed = git.Git(root).ls_files(
        z=True, cached=True, others=True, exclude_standard=True, with_exceptions=False
    )
    paths = set(listed.split("\0")) - {""} or set(_walk(root))
    return sorted(path for path in paths if (root / path).is_file())


def _walk(root: Path) -> list[str]:
    paths = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name[0] != "." and name not in _OUTPUT_FOLDERS]
        paths += [Path(folder, name).relative_to(root).as_posix() for name in names]
    return paths
