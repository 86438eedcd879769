"""Unpack an archive while it arrives. Its first bytes say what it is, whatever its name."""

import errno
import io
import itertools
import stat
import struct
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from isal import igzip, isal_zlib

from pjrt_vendor.artifacts.extract.streams import BLOCK, Chunks, Reader, ahead, blocks
from pjrt_vendor.artifacts.extract.tree import MOST_BYTES, Tree
from pjrt_vendor.artifacts.library import is_bare_library
from pjrt_vendor.core.errors import FindingError

_GZIP_HEADER = b"\x1f\x8b\x08" + bytes(7)
# tarfile and zipfile read these into memory whole, whatever size they claim.
_LARGEST_TAR_HEADER = 1 << 20
_LARGEST_ZIP_INDEX = 16 << 20
_DAMAGE: tuple[Any, ...] = (
    *(tarfile.TarError, zipfile.BadZipFile, igzip.BadGzipFile, isal_zlib.error, struct.error),
    *(EOFError, ValueError, OverflowError, RuntimeError),
)
_NAME_CLASHES = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)


def unpack(chunks: Iterator[bytes], archive: Path, tree: Tree) -> None:
    """`archive` holds all the bytes once `chunks` ends. A zip file is read from there."""
    head = b""
    while len(head) < 4 and (chunk := next(chunks, None)) is not None:
        head += chunk
    whole = itertools.chain([head], chunks)
    try:
        if head.startswith(_GZIP_HEADER[:2]):
            _untar(_gunzip(whole), tree)
        elif head.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
            _untar(_unzstd(whole), tree)
        elif head.startswith(b"PK"):
            for _ in chunks:
                pass
            _unzip(archive, tree)
        elif is_bare_library(tree.asset, head):
            tree.add_file(tree.asset, 0o755, whole)
        else:
            raise ValueError("it is a web page" if head.lstrip()[:1] == b"<" else "unknown format")
        tree.finish()
    except _DAMAGE as error:
        raise _bad_archive(tree.asset, str(error)) from None
    except OSError as error:
        if error.errno not in _NAME_CLASHES:
            raise
        raise _bad_archive(tree.asset, f"a member cannot be made ({error.strerror})") from None


def _bad_archive(asset: str, reason: str) -> FindingError:
    return FindingError(
        f"{asset} cannot be unpacked: {reason}",
        hint="A plugin must be a .tar.gz, .tar.zst, .zip or .whl, or the library itself.",
        code="bad-archive",
    )


def _gunzip(chunks: Iterator[bytes]) -> Chunks:
    with igzip.IGzipFile(fileobj=cast(Any, Reader(chunks)), mode="rb") as file:  # type: ignore[no-untyped-call]
        yield from blocks(file.read, 4 * BLOCK)


def _unzstd(chunks: Iterator[bytes]) -> Chunks:
    import zstandard

    source = cast(IO[bytes], Reader(chunks))
    file = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
    try:
        yield from blocks(file.read, 4 * BLOCK)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None


class _TarReader(Reader):
    def read(self, size: int) -> bytes:
        if size > _LARGEST_TAR_HEADER:
            raise ValueError("a header is too large")
        return super().read(size)


def _untar(content: Chunks, tree: Tree) -> None:
    with ahead(content, depth=4) as chunks:
        stream = _TarReader(chunks)
        with tarfile.TarFile(fileobj=cast(IO[bytes], stream), encoding="utf-8") as tar:
            while member := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]
                tree.check_room(member.size)
                _add_tar_member(tar, member, stream, tree)
        # The checksum of the compressed stream is at its very end.
        stream.seek(max(MOST_BYTES, stream.tell()))


def _add_tar_member(
    tar: tarfile.TarFile, member: tarfile.TarInfo, stream: Reader, tree: Tree
) -> None:
    if member.isdir():
        tree.add_folder(member.name)
    elif member.issym():
        tree.add_link(member.name, member.linkname)
    elif member.islnk():
        tree.add_hard_link(member.name, member.linkname, member.mode)
    elif member.issparse() and (file := tar.extractfile(member)):
        tree.add_file(member.name, member.mode, blocks(file.read))
    elif member.isfile():
        tree.add_file(member.name, member.mode, stream.pieces(member.size))
    else:
        raise tree.refusal(member.name, "is a device or a pipe")


class _ZipReader(io.FileIO):
    def read(self, size: int | None = -1) -> bytes:
        if (size or 0) > _LARGEST_ZIP_INDEX:
            raise ValueError("its list of members is too large")
        return super().read(size)


def _unzip(archive: Path, tree: Tree) -> None:
    with _ZipReader(archive) as file, zipfile.ZipFile(file) as zipped:
        members = zipped.infolist()
        tree.check_room(sum(member.file_size for member in members), len(members))
        for member in members:
            mode = member.external_attr >> 16
            content = _zip_content(zipped, member, file)
            if member.filename.endswith(("/", "\\")):
                tree.add_folder(member.filename)
            elif stat.S_ISLNK(mode):
                tree.add_link(member.filename, Reader(content).read(4096).decode())
            elif member.file_size < BLOCK:
                tree.add_file(member.filename, mode, content)
            else:
                with ahead(content, depth=4) as chunks:
                    tree.add_file(member.filename, mode, chunks)


def _zip_content(zipped: zipfile.ZipFile, member: zipfile.ZipInfo, file: io.FileIO) -> Chunks:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename} is compressed with something other than deflate")
    if member.header_offset < 0:
        raise ValueError(f"{member.filename} starts before the file does")
    with zipped.open(member) as stored:
        if member.compress_type == zipfile.ZIP_STORED:
            yield from blocks(stored.read)
            return
    # zipfile has checked the header, but its inflater is slow. Framed as gzip, isal does the work.
    file.seek(member.header_offset + 26)
    file.seek(sum(struct.unpack("<HH", file.read(4))), io.SEEK_CUR)
    deflated = map(bytes, Reader(blocks(file.read)).pieces(member.compress_size))
    trailer = struct.pack("<II", member.CRC, member.file_size & 0xFFFFFFFF)
    yield from _gunzip(itertools.chain([_GZIP_HEADER], deflated, [trailer]))
