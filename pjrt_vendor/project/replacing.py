"""Create, replace and remove single files, across mounts, owners and read-only marks."""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path


def create(path: Path, data: bytes, like: Path) -> None:
    """Make a new file with the owner of `like`, and with its mode if that is a file."""
    with path.open("xb") as file:
        file.write(data)
    _take_after(path, like)


def make_folders(folder: Path) -> None:
    if not folder.is_dir():
        make_folders(folder.parent)
        folder.mkdir()
        _take_after(folder, folder.parent)


def move(source: Path, target: Path) -> None:
    """Put `source` in the place of `target`, which is never seen half written."""
    make_folders(target.parent)
    _allow_removal(target)
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        beside = partial_copy(target)
        remove(beside)
        create(beside, source.read_bytes(), source)
        flush([beside])
        beside.replace(target)
        remove(source)


def partial_copy(target: Path) -> Path:
    """Where `move` prepares a file that is on another mount."""
    return target.with_name(f".{target.name}.pjrt-vendor")


def remove(path: Path) -> None:
    if os.path.lexists(path):
        _allow_removal(path)
        path.unlink()


def flush(paths: Iterable[Path]) -> None:
    """Against a power cut. All at the end costs a quarter of flushing each file as it is made."""
    for path in paths:
        try:
            descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            # Windows cannot open a folder, and some file systems cannot flush one.
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
                raise


def _take_after(path: Path, model: Path) -> None:
    """What root writes in a user's project, as it does in a container, stays the user's."""
    nearest = next(place for place in (model, *model.parents) if place.exists())
    if sys.platform != "win32" and os.geteuid() == 0:
        owner = nearest.stat()
        with contextlib.suppress(OSError):  # Some volumes have no owners to set.
            os.chown(path, owner.st_uid, owner.st_gid)
    if model.is_file():
        path.chmod(stat.S_IMODE(model.stat().st_mode))


def _allow_removal(path: Path) -> None:
    """Windows refuses to replace or delete a read-only file."""
    if sys.platform == "win32" and path.is_file():
        path.chmod(stat.S_IWRITE)
