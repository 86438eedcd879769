"""See and shrink the cache. Its folder may hold other files, so only what is surely ours counts."""

import contextlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pjrt_vendor.artifacts import store
from pjrt_vendor.core.cache import cache_dir, recall
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.project import Project

_DAY = 24 * 3600

#: The folders that `core.cache.remember` writes to.
_SMALL_ENTRIES = {
    "git": "upstream's files",
    "releases": "facts of releases",
    "cuda": "facts of CUDA versions",
    "hashes": "hashes of files",
}


@dataclass(frozen=True)
class Item:
    #: `plugin`, `partial` or `metadata`.
    kind: str
    name: str
    path: Path
    size: int
    last_used: float
    source: str | None = None
    sha256: str | None = None


def list_cache() -> list[Item]:
    plugins = sorted(_plugins(), key=lambda item: -item.last_used)
    return [*plugins, *_metadata()]


def prune_cache(
    days: float | None, project: Project | None, session: Session, *, dry_run: bool
) -> list[Item]:
    """Remove the plugins unused for `days`, but those of `project`; for None, everything."""
    items = list_cache()
    if days is not None:
        tables = project.lock.plugins.values() if project else []
        pinned = {entry.sha256 for table in tables for entry in table.values() if entry.sha256}
        unused = (item for item in items if item.last_used <= time.time() - days * _DAY)
        items = [item for item in unused if item.kind != "metadata" and item.sha256 not in pinned]
    return [item for item in items if dry_run or _remove(item, session)]


def _plugins() -> Iterator[Item]:
    for folder in store.plugins_dir().glob("*"):
        match = re.fullmatch(r"([0-9a-f]{64})(\.partial)?", folder.name)
        # Another command may rename or remove the folder at any moment.
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if match and not folder.is_symlink() and store.has_entry_layout(folder):
                yield _partial(folder) if match[2] else _plugin(folder)


def _plugin(folder: Path) -> Item:
    try:
        record = json.loads((folder / store.RECORD).read_bytes())
        name, source = str(record["asset"]), str(record["source"])
        used = (folder / store.RECORD).stat().st_mtime
    except (OSError, ValueError, KeyError, TypeError):
        name, source, used = "a damaged entry", None, folder.stat().st_mtime
    return Item("plugin", name, folder, _size(folder), used, source, folder.name)


def _partial(folder: Path) -> Item:
    used = max(path.lstat().st_mtime for path in (folder, *folder.iterdir()))
    return Item("partial", "an unfinished download", folder, _size(folder), used)


def _size(folder: Path) -> int:
    return sum(Path(top, n).lstat().st_size for top, _, names in os.walk(folder) for n in names)


def _metadata() -> Iterator[Item]:
    for name, title in _SMALL_ENTRIES.items():
        if found := _small_entries(cache_dir() / name).values():
            size, used = sum(s.st_size for s in found), max(s.st_mtime for s in found)
            yield Item("metadata", title, cache_dir() / name, size, used)


def _small_entries(folder: Path) -> dict[Path, os.stat_result]:
    """The entries in a folder. Git's loose objects look the same, but always lie deeper."""
    found = {}
    for path in (*folder.glob("*"), *folder.glob("*/*")):
        with contextlib.suppress(OSError):
            if path.is_file() and not path.is_symlink() and _is_small_entry(path):
                found[path] = path.stat()
    return found


def _is_small_entry(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(2) != b"\x78\x01":
            return False
    if re.search(r"\.[0-9a-f]{8}\.partial$", path.name):
        return path.stat().st_mtime < time.time() - _DAY
    return recall(path.relative_to(cache_dir()).as_posix()) is not None


def _remove(item: Item, session: Session) -> bool:
    if item.kind == "metadata":
        for path in _small_entries(item.path):
            path.unlink(missing_ok=True)
        return True
    from filelock import FileLock, Timeout

    lock = FileLock(store.lock_path(item.path.name.removesuffix(".partial")))
    try:
        with lock.acquire(blocking=False):
            if item.path.exists():
                shutil.rmtree(item.path)
    except Timeout:
        session.note(f"left {item.name}, which another command is writing")
        return False
    return True
