"""The cache folder that all projects share."""

import os
from pathlib import Path


def cache_dir() -> Path:
    if folder := os.environ.get("PJRT_VENDOR_CACHE"):
        return Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111 (Path's can raise)
    import platformdirs

    return platformdirs.user_cache_path("pjrt-vendor", appauthor=False)


def recall(name: str) -> bytes | None:
    """The entry that `remember` stored, or None if it is absent or damaged."""
    import zlib

    try:
        return zlib.decompress((cache_dir() / name).read_bytes())
    except (OSError, zlib.error):
        return None


def remember(name: str, data: bytes) -> None:
    """Store a small entry that can be fetched again, so a read-only cache is no failure.

    Entries appear whole, by a rename, which lets any number of commands share the cache.
    """
    import contextlib
    import zlib

    path = cache_dir() / name
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(zlib.compress(data, 1))
        partial.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()


def remove_tree(path: Path) -> None:
    """Remove a file or a folder, even where a build has left parts of it read-only."""
    import shutil
    import stat

    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for top, folders, files in os.walk(path):
            for each in (Path(top, name) for name in (*folders, *files)):
                if not each.is_symlink():
                    each.chmod(each.stat().st_mode | stat.S_IRWXU)
        shutil.rmtree(path)
