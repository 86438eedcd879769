"""The cache of plugins, by the hash of their archive.

    plugins/HASH/          archive, files/ and entry.json; made whole by one rename
    plugins/KEY.partial/   a download under way, or cut short
    plugins/KEY.lock       held by whoever changes either

KEY is the hash, or while that is unknown, a hash of the URL. Reading takes no lock.
"""

import contextlib
import hashlib
import json
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pjrt_vendor.artifacts.sources import Origin
from pjrt_vendor.core.cache import cache_dir, recall, remember
from pjrt_vendor.core.errors import FindingError, OutsideError
from pjrt_vendor.core.file_lock import holding
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.paths import is_plain
from pjrt_vendor.core.session import Session

ARCHIVE = "archive"
FILES = "files"
RECORD = "entry.json"


@dataclass(frozen=True)
class Entry:
    sha256: str
    #: Where the files are.
    folder: Path
    #: The files and links, relative to `folder`.
    paths: tuple[str, ...]
    #: None for a local library, which is used where it is.
    archive: Path | None


def plugins_dir() -> Path:
    return cache_dir() / "plugins"


def obtain(origin: Origin, asset: str, digest: str | None, session: Session, since: float) -> Entry:
    """The verified files, from the cache if it has them.

    With no `digest`, only a download that has ended after the time `since` counts as cached.
    """
    if digest and (entry := _find(digest)):
        return entry
    key = digest or sha256(os.fsencode(f"{origin.wheel or _address(origin)} {asset}"))
    try:
        with _held(key, session, asset):
            is_out_of_reach = session.offline and not isinstance(origin.location, Path)
            known = digest or _recent_hash(key, 0 if is_out_of_reach else since)
            if known and (entry := _find(known)):
                return entry
            return _install(origin, asset, digest, key, session)
    except OSError as error:
        raise OutsideError(
            f"cannot put {asset} into the cache: {error.filename or plugins_dir()}: "
            f"{error.strerror or error}",
            hint="Fix that, or set PJRT_VENDOR_CACHE to a writable folder with room.",
            code="disk",
        ) from None


def verify_local(path: Path, digest: str | None) -> str:
    """The hash of a user's file, which is read again only when it has changed."""
    name = f"hashes/{sha256(os.fsencode(f'{path} {_stamp(path)}'))}"
    actual = (recall(name) or b"").decode()
    if not actual:
        actual = file_sha256(path)
        remember(name, actual.encode())
    if digest not in (None, actual):
        raise hash_mismatch(str(path), actual, digest)
    return actual


def has_entry_layout(folder: Path) -> bool:
    return all(path.name.startswith((ARCHIVE, FILES, RECORD)) for path in folder.iterdir())


def lock_path(key: str) -> Path:
    plugins_dir().mkdir(parents=True, exist_ok=True)
    return plugins_dir() / f"{key}.lock"


def _held(key: str, session: Session, asset: str) -> contextlib.AbstractContextManager[None]:
    return holding(lock_path(key), lambda: session.note(f"waiting for another download of {asset}"))


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_mismatch(place: str, actual: str, expected: str | None) -> FindingError:
    return FindingError(
        f"{place} is not the file that the lock pins\nexpected {expected}\nfound    {actual}",
        hint="Nothing was installed. If you know why the file has changed and trust it, delete "
        "its table from pjrt-vendor.lock and run the command again.",
        code="hash-mismatch",
    )


def _address(origin: Origin) -> str:
    return str(getattr(origin.location, "url", origin.location))


def _recent_hash(key: str, since: float) -> str | None:
    digest, _, ended = (recall(f"hashes/{key}") or b" 0").decode().partition(" ")
    return digest if float(ended) > since else None


def _install(origin: Origin, asset: str, digest: str | None, key: str, session: Session) -> Entry:
    from pjrt_vendor.artifacts.download import Download

    staging = plugins_dir() / f"{key}.partial"
    staging.mkdir(exist_ok=True)
    if digest and (plugins_dir() / digest).exists():
        session.note(f"the cached {asset} is damaged; restoring it")
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            (plugins_dir() / digest / ARCHIVE).replace(staging / ARCHIVE)
        _remove(plugins_dir() / digest)
    try:
        actual, tree = Download(asset, digest, staging, session).run(origin)
    except Exception as error:
        is_resumable = not isinstance(error, FindingError) and _stamp(staging / ARCHIVE)[0] > 0
        shutil.rmtree(staging / FILES if is_resumable else staging, ignore_errors=True)
        raise
    record = {"asset": asset, "source": origin.source, "files": tree.files, "links": tree.links}
    _write_record(staging, record | {"stamps": _stamps(staging, record)})
    with contextlib.nullcontext() if key == actual else _held(actual, session, asset):
        if _find(actual):
            _remove(staging)
        else:
            _remove(plugins_dir() / actual)
            staging.rename(plugins_dir() / actual)
    if not digest:
        remember(f"hashes/{key}", f"{actual} {time.time()}".encode())
    return _entry(plugins_dir() / actual, record)


def _find(digest: str) -> Entry | None:
    """The entry, if it is whole. Like git, read only the files whose size or times have moved."""
    folder = plugins_dir() / digest
    try:
        record = json.loads((folder / RECORD).read_bytes())
        stamps = _stamps(folder, record)
        moved = [path for path, stamp in stamps.items() if stamp != record["stamps"][path]]
        if not all(_is_intact(folder, path, record) for path in moved) or any(
            str((folder / FILES / path).readlink()) != str(Path(target))
            for path, target in record["links"].items()
        ):
            return None
        entry = _entry(folder, record)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
    # The record's date is the last use, for `cache prune`. A read-only cache goes without.
    with contextlib.suppress(OSError):
        if moved:
            _write_record(folder, record | {"stamps": stamps})
        os.utime(folder / RECORD)
    return entry if all(map(is_plain, entry.paths)) else None


def _is_intact(folder: Path, path: str, record: dict[str, Any]) -> bool:
    from isal import isal_zlib

    from pjrt_vendor.artifacts.extract.streams import file_blocks

    if path == ARCHIVE:
        return file_sha256(folder / path) == folder.name
    crc = 0
    for block in file_blocks(folder / path):
        crc = isal_zlib.crc32(block, crc)
    return bool(crc == record["files"][path.removeprefix(f"{FILES}/")])


def _entry(folder: Path, record: dict[str, Any]) -> Entry:
    return Entry(
        folder.name, folder / FILES, (*record["files"], *record["links"]), folder / ARCHIVE
    )


def _stamps(folder: Path, record: dict[str, Any]) -> dict[str, list[int]]:
    paths = [ARCHIVE, *(f"{FILES}/{path}" for path in record["files"])]
    return {path: _stamp(folder / path) for path in paths}


def _stamp(path: Path) -> list[int]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return [-1]
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    partial = folder / f"{RECORD}.{os.urandom(4).hex()}"
    partial.write_text(json.dumps(record), "ascii")
    partial.replace(folder / RECORD)


def _remove(folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(folder)
