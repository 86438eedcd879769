"""The one writer of a user's files: all of a change, or none of it.

New contents and copies of the old ones are first staged beside the project's files. A journal then
marks the change as under way, and renames carry it out. Removing the journal commits it. Whoever
finds a journal undoes the change, by renames again, which a full disk does not stop.
"""

import contextlib
import errno
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from pjrt_vendor.core.errors import FindingError, OutsideError
from pjrt_vendor.core.folder_lock import hold
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.paths import inside
from pjrt_vendor.core.session import Session
from pjrt_vendor.core.wording import plural

STATE_DIR = ".pjrt-vendor"
_STAGE = f"{STATE_DIR}/writing"
_JOURNAL = "journal.json"


def write_files(root: Path, changes: Mapping[str, bytes | None]) -> None:
    """Give each path its content, or delete it for None. Call it inside `exclusive`."""
    if not changes:
        return
    targets = [inside(root, path) for path in changes]
    stage = inside(root, _STAGE)
    try:
        _stage(stage, targets, changes)
        for number, (target, data) in enumerate(zip(targets, changes.values(), strict=True)):
            if data is None:
                target.unlink(missing_ok=True)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                (stage / f"{number}.new").replace(target)
        _flush({target.parent for target in targets})
        (stage / _JOURNAL).unlink()
    except BaseException as error:
        _undo(root)
        if not isinstance(error, OSError):
            raise
        raise OutsideError(
            f"cannot write {error.filename2 or error.filename or root}: {error.strerror}",
            hint="The project is as it was. Fix the cause and run the command again.",
            code="disk",
        ) from None
    for target, data in zip(targets, changes.values(), strict=True):
        if data is None:
            _remove_empty_folders(root, target.parent)
    _clear_stage(root)


def is_unfinished(root: Path) -> bool:
    """Whether a write is under way, or was cut short."""
    return (root / _STAGE).exists()


@contextlib.contextmanager
def exclusive(root: Path, session: Session) -> Iterator[None]:
    """Keep other commands from writing, and first recover from one that was cut short."""
    with hold(root, session):
        if is_unfinished(root):
            restored = _undo(root)
            outcome = f"put {plural(restored, 'file')} back" if restored else "no file was damaged"
            session.warn(f"recovered from an interrupted command: {outcome}")
        yield


def _stage(stage: Path, targets: list[Path], changes: Mapping[str, bytes | None]) -> None:
    stage.mkdir(parents=True)
    ignore = stage.parent / ".gitignore"
    ignore.unlink(missing_ok=True)
    _create(ignore, b"*\n")
    for number, (target, data) in enumerate(zip(targets, changes.values(), strict=True)):
        mode = target.stat().st_mode if target.exists() else None
        if mode is not None:
            _create(stage / f"{number}.old", target.read_bytes(), mode)
        if data is not None:
            _create(stage / f"{number}.new", data, mode)
    journal = [
        [path, None if data is None else sha256(data), target.exists()]
        for target, (path, data) in zip(targets, changes.items(), strict=True)
    ]
    _create(stage / "journal.new", json.dumps(journal).encode())
    _flush(stage.iterdir())
    (stage / "journal.new").replace(stage / _JOURNAL)
    _flush([stage])


def _undo(root: Path) -> int:
    """Put back the files of an unfinished change, and count them."""
    restored = 0
    for number, (target, new_hash, existed) in enumerate(_read_journal(root)):
        old = inside(root, f"{_STAGE}/{number}.old")
        # Any other content is still the old one, or the user's work since the crash.
        if (sha256(target.read_bytes()) if target.is_file() else None) == new_hash:
            if old.exists():
                old.replace(target)
                restored += 1
            elif target.is_file() and not existed:
                target.unlink()
                restored += 1
        if not existed:
            _remove_empty_folders(root, target.parent)
    _clear_stage(root)
    return restored


def _read_journal(root: Path) -> list[tuple[Path, str | None, bool]]:
    journal = inside(root, f"{_STAGE}/{_JOURNAL}")
    try:
        entries = json.loads(journal.read_bytes()) if journal.is_file() else []
        return [(inside(root, path), new_hash, existed) for path, new_hash, existed in entries]
    except (ValueError, TypeError, AttributeError, FindingError):
        raise FindingError(
            f"{_STAGE}/{_JOURNAL} is damaged, or names a file outside the project",
            hint=f"Delete {_STAGE}, then run `pjrt-vendor check`.",
            code="unsafe-path",
        ) from None


def _clear_stage(root: Path) -> None:
    stage = inside(root, _STAGE)
    if not stage.is_dir():
        return
    (stage / _JOURNAL).unlink(missing_ok=True)
    for leftover in stage.iterdir():
        leftover.unlink()
    if {path.name for path in stage.parent.iterdir()} == {".gitignore", stage.name}:
        (stage.parent / ".gitignore").unlink()
    _remove_empty_folders(root, stage)


def _create(path: Path, data: bytes, mode: int | None = None) -> None:
    with path.open("xb") as file:
        file.write(data)
    if mode is not None:
        path.chmod(mode & 0o7777)


def _flush(paths: Iterable[Path]) -> None:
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


def _remove_empty_folders(root: Path, folder: Path) -> None:
    top = root.resolve()
    with contextlib.suppress(OSError):
        while folder != top:
            with contextlib.suppress(FileNotFoundError):
                folder.rmdir()
            folder = folder.parent
