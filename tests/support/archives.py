"""Small plugin archives, and projects that fetch them."""

import gzip
import io
import random
import tarfile
import zipfile
from pathlib import Path

import zstandard

from pjrt_vendor.core.platforms import host_platform

HOST = host_platform()
ASSET = f"pjrt-cpu_{HOST}.tar.gz"
OTHER = "windows-arm64"


def library(seed=0, size=300_000):
    """Bytes that start as a library does, and do not compress."""
    return b"\x7fELF" + random.Random(seed).randbytes(size)


def member(name, kind=tarfile.REGTYPE, **fields):
    info = tarfile.TarInfo(name)
    info.type = kind
    for field, value in fields.items():
        setattr(info, field, value)
    return info


def link(name, target):
    return member(name, tarfile.SYMTYPE, linkname=target)


def tar(files, *members):
    """`files` maps names to content, and libraries among them are executable."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for info in members:
            archive.addfile(info)
        for name, data in files.items():
            mode = 0o755 if data.startswith(b"\x7fELF") else 0o644
            archive.addfile(member(name, size=len(data), mode=mode), io.BytesIO(data))
    return buffer.getvalue()


def tar_gz(files, *members):
    return gzip.compress(tar(files, *members), 1, mtime=0)


def tar_zst(files, *members):
    return zstandard.compress(tar(files, *members))


def zipped(files, *links, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    entries = [(info.name, info.linkname.encode(), 0o120777) for info in links]
    entries += [
        (n, d, 0o100755 if d.startswith(b"\x7fELF") else 0o100644) for n, d in files.items()
    ]
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data, mode in entries:
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            archive.writestr(info, data, method)
    return buffer.getvalue()


def plugin_archive(seed=0):
    return tar_gz({"./libpjrt_cpu.so": library(seed)})


def pin(workspace, release="v1.0.0"):
    """The lock that an upgrade to `release` leaves when it knows no plugin yet."""
    workspace.write(
        "pjrt-vendor.lock",
        f'version = 1\n[source]\ncommit = "{"ab" * 20}"\n[releases]\nrelease = "{release}"\n',
    )


def fetch(workspace, *args, **options):
    """The one library that `fetch-artifacts` prints."""
    (line,) = workspace.run("fetch-artifacts", *args, **options).out.splitlines()
    return Path(line)


def locked_hash(workspace, name="cpu", platform=HOST):
    return workspace.lock.get("plugins", {}).get(name, {}).get(platform, {}).get("sha256")


def cached_libraries(workspace):
    return list(workspace.cache.rglob("*.so"))
