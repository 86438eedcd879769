"""The one writer of a user's files: all of a change, or none of it.

New contents and copies of the old ones are first staged beside the project's files. A journal then
marks the change as under way, and renames carry it out. Removing the journal commits it. Whoever
finds a journal undoes the change, by renames again, which a full disk does not stop.
"""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pjrt_vendor.core.errors import FindingError, OutsideError
from pjrt_vendor.core.folder_lock import hold
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.paths import inside
from pjrt_vendor.core.session import Session
from pjrt_vendor.core.wording import plural
from pjrt_vendor.project.replacing import create, flush, make_folders, move, partial_copy, remove

STATE_DIR = ".pjrt-vendor"
_STAGE = f"{STATE_DIR}/writing"
_JOURNAL = "journal.json"


def write_files(root: Path, changes: Mapping[str, bytes | None]) -> None:
    """Give each path its content, or delete it for None. Call it inside `exclusive`."""
    if not changes:
        return
    # Removals come first, since a file may take the place of a folder, or a folder of a file.
    changes = dict(sorted(changes.items(), key=lambda change: change[1] is not None))
    targets = [_target(root, path, data) for path, data in changes.items()]
    stage = inside(root, _STAGE)
    try:
        _stage(stage, targets, changes)
        for number, (target, data) in enumerate(zip(targets, changes.values(), strict=True)):
            if data is None:
                remove(target)
            else:
                _remove_if_empty(target)
                move(stage / f"{number}.new", target)
        flush({target.parent for target in targets})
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


def _target(root: Path, path: str, data: bytes | None) -> Path:
    """A write follows a symlink. A removal takes the link, since its file may have other users."""
    target = inside(root, path)
    if data is None and (root / path).is_symlink():
        folder, _, name = path.rpartition("/")
        return (inside(root, folder) if folder else root.resolve()) / name
    return target


def _stage(stage: Path, targets: list[Path], changes: Mapping[str, bytes | None]) -> None:
    make_folders(stage)
    ignore = stage.parent / ".gitignore"
    ignore.unlink(missing_ok=True)
    create(ignore, b"*\n", stage)
    for number, (target, data) in enumerate(zip(targets, changes.values(), strict=True)):
        if target.is_file():
            create(stage / f"{number}.old", target.read_bytes(), target)
        if data is not None:
            create(stage / f"{number}.new", data, target)
    journal = [
        [path, None if data is None else sha256(data), target.is_file()]
        for target, (path, data) in zip(targets, changes.items(), strict=True)
    ]
    create(stage / "journal.new", json.dumps(journal).encode(), stage)
    flush(stage.iterdir())
    (stage / "journal.new").replace(stage / _JOURNAL)
    flush([stage])


def _undo(root: Path) -> int:
    """Put back the files of an unfinished change, and count them."""
    restored = 0
    for number, (target, new_hash, existed) in reversed([*enumerate(_read_journal(root))]):
        remove(partial_copy(target))
        old = inside(root, f"{_STAGE}/{number}.old")
        # Any other content is still the old one, or the user's work since the crash.
        if (sha256(target.read_bytes()) if target.is_file() else None) == new_hash:
            if old.exists():
                move(old, target)
                restored += 1
            elif target.is_file() and not existed:
                remove(target)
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
        remove(leftover)
    if {path.name for path in stage.parent.iterdir()} == {".gitignore", stage.name}:
        (stage.parent / ".gitignore").unlink()
    _remove_empty_folders(root, stage)


def _remove_if_empty(path: Path) -> None:
    """Make room for a file where there is a folder with nothing but folders in it."""
    for folder, _, _ in os.walk(path, topdown=False):
        Path(folder).rmdir()


def _remove_empty_folders(root: Path, folder: Path) -> None:
    top = root.resolve()
    with contextlib.suppress(OSError):
        while folder != top:
            with contextlib.suppress(FileNotFoundError):
                folder.rmdir()
            folder = folder.parent
