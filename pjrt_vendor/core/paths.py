"""Paths that come from upstream, a patch or a lock, and so cannot be trusted."""

import os
from collections.abc import Mapping
from pathlib import Path

from pjrt_vendor.core.errors import FindingError


def is_plain(path: str) -> bool:
    """Whether `path` only goes down, on every system, and stays out of git's own folder."""
    return not any(character in path for character in "\\:\0") and all(
        part.rstrip(". ").lower() not in ("", ".git", "git~1") for part in path.split("/")
    )


def is_portable(path: str) -> bool:
    """Whether `path` is plain, and can be written into a UTF-8 file."""
    return is_plain(path) and not any("\ud800" <= character <= "\udfff" for character in path)


def inside(root: Path, path: str) -> Path:
    """Where `path` really is below `root`, after symlinks. Refuses one that leads out."""
    if is_plain(path):
        top = os.path.realpath(root).rstrip(os.sep) + os.sep
        target = os.path.realpath(top + path)
        if target.startswith(top) and is_plain(target.removeprefix(top).replace(os.sep, "/")):
            return Path(target)
    raise FindingError(
        f"{path} leads outside {root} or into .git",
        hint="Remove the symlink, or the entry in the config, lock or patch, that leads there.",
        code="unsafe-path",
    )


def write_tree(folder: Path, files: Mapping[str, bytes]) -> Path:
    """Fill a scratch folder. A user's files are written by `project.writer` alone."""
    folder.mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        target = inside(folder, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
    return folder


def is_in_repository(root: Path) -> bool:
    return any((folder / ".git").exists() for folder in (root, *root.parents))
