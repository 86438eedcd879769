"""The files in a project's patches folder."""

import posixpath
from collections.abc import Collection

from pjrt_vendor.core.encoding import normalize
from pjrt_vendor.project.project import Project


def read_patch_files(project: Project) -> dict[str, bytes]:
    """Path in the project to content, with LF line ends."""
    folder = project.root / project.config.patches_dir
    return {
        path.relative_to(project.root).as_posix(): normalize(path.read_bytes())
        for path in (sorted(folder.iterdir()) if folder.is_dir() else ())
        if path.suffix.lower() in (".patch", ".diff")
        and not path.name.startswith(".")
        and path.is_file()
    }


def patch_path(folder: str, upstream_path: str, taken: Collection[str] = ()) -> str:
    stem = posixpath.normpath(f"{folder}/{upstream_path.replace('/', '-')}")
    path, number = f"{stem}.patch", 1
    while path in taken:
        number += 1
        path = f"{stem}.{number}.patch"
    return path
