"""Bring an archive into a staging folder: hashed, unpacked, and resumed after a cut or a kill."""

import hashlib
import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from pjrt_vendor.artifacts import sources
from pjrt_vendor.artifacts.extract import unpack
from pjrt_vendor.artifacts.extract.streams import Chunks, ahead, file_blocks
from pjrt_vendor.artifacts.extract.tree import Tree, check_size
from pjrt_vendor.artifacts.store import ARCHIVE, FILES, file_sha256, hash_mismatch
from pjrt_vendor.core.errors import FindingError, OutsideError, offline_error
from pjrt_vendor.core.session import Session
from pjrt_vendor.net import http

if TYPE_CHECKING:
    import httpx


class _CannotResumeError(Exception):
    pass


class Download:
    def __init__(self, asset: str, expected: str | None, folder: Path, session: Session) -> None:
        self.asset = asset
        self.expected = expected
        self.folder = folder
        self.session = session
        self._archive = folder / ARCHIVE
        #: The ETag or date of the file that the archive is the start of.
        self._validator = folder / f"{ARCHIVE}.validator"
        self._retries = http.Retries(session)
        self._furthest = 0
        self._is_spliced = False

    def run(self, origin: sources.Origin) -> tuple[str, Tree]:
        """The archive's hash, which is the expected one, and its files."""
        if self._archive.exists() and file_sha256(self._archive) == self.expected:
            return self._unpack(file_blocks(self._archive), self.asset)
        failure = None
        for location in sources.locations(origin, self.asset, self.expected, self.session):
            if failure:
                self.session.note(f"the mirror has failed: {failure.message}")
            try:
                return self._receive(location)
            except OutsideError as error:
                failure = error
        assert failure
        if failure.code != "not-found":
            raise failure
        if private := sources.private_location(origin, self.asset, self.session):
            return self._receive(private)
        if origin.release:
            failure.hint = "`pjrt-vendor releases` shows what each release was built for."
        if self.expected:
            failure.hint += " If the file has vanished, set PJRT_VENDOR_MIRROR to a copy."
        raise failure

    def _receive(self, location: sources.Location) -> tuple[str, Tree]:
        if isinstance(location, Path):
            return self._unpack(self._copy(location), str(location))
        if self.session.offline:
            raise offline_error(self.asset)
        self._retries = http.Retries(self.session)
        may_repeat = True
        with http.client(self.session, location.network) as client:
            while True:
                self._is_spliced = False
                try:
                    return self._unpack(self._stream(client, location), str(location))
                except _CannotResumeError:
                    pass
                except FindingError:
                    # The fault may lie in the part that was there before.
                    if not (self._is_spliced and may_repeat):
                        raise
                    may_repeat = False
                self.session.detail(f"cannot resume {self.asset}; starting again")
                self._archive.unlink()

    def _unpack(self, content: Chunks, place: str) -> tuple[str, Tree]:
        shutil.rmtree(self.folder / FILES, ignore_errors=True)
        tree = Tree(self.folder / FILES, self.asset)
        digest = hashlib.sha256()

        def hashed() -> Chunks:
            size = 0
            try:
                for chunk in content:
                    size += len(chunk)
                    check_size(self.asset, size)
                    digest.update(chunk)
                    yield chunk
            finally:
                content.close()

        damage = None
        with ahead(hashed(), depth=32) as chunks:
            try:
                unpack(chunks, self._archive, tree)
            except FindingError as error:
                # A wrong hash explains more than the damage that it brings.
                if error.code == "too-large" or not self.expected:
                    raise
                damage = error
            for _ in chunks:
                pass
        if self.expected not in (None, digest.hexdigest()):
            raise hash_mismatch(place, digest.hexdigest(), self.expected)
        if damage:
            raise damage
        return digest.hexdigest(), tree

    def _copy(self, path: Path) -> Chunks:
        if not path.is_file():
            raise OutsideError(f"{path} is not a file", hint="Check the path.", code="not-found")
        self._validator.unlink(missing_ok=True)
        title = f"copying {self.asset}"
        with (
            self.session.progress(title, path.stat().st_size, in_bytes=True) as advance,
            self._archive.open("wb") as archive,
        ):
            for chunk in file_blocks(path):
                archive.write(chunk)
                advance(len(chunk))
                yield chunk

    def _stream(self, client: "httpx.Client", remote: http.Remote) -> Chunks:
        """All the archive's bytes: first those from an earlier run, then the server's."""
        with self._archive.open("ab") as archive, ExitStack() as bars:
            advance = None
            while True:
                offset = archive.tell()
                try:
                    # Always from the first URL, since the signed link behind it expires.
                    with http.get(client, remote, self._request_from(offset)) as reply:
                        size = self._accept(reply, offset)
                        if advance is None:
                            title = f"{'resuming' if offset else 'downloading'} {self.asset}"
                            bar = self.session.progress(title, size, in_bytes=True)
                            advance = bars.enter_context(bar)
                            advance(offset)
                            yield from file_blocks(self._archive)
                        for chunk in reply.iter_raw():
                            archive.write(chunk)
                            archive.flush()
                            advance(len(chunk))
                            yield chunk
                    if size is None or archive.tell() >= size:
                        return
                    raise http.TransientError(f"{remote} ended early", hint="Try again.")
                except http.TransientError as error:
                    if archive.tell() > self._furthest:
                        self._furthest, self._retries.failures = archive.tell(), 0
                    self._retries.pause(error)

    def _request_from(self, offset: int) -> dict[str, str]:
        headers = {"Accept-Encoding": "identity"}
        if offset:
            headers["Range"] = f"bytes={offset}-"
            if validator := self._old_validator():
                headers["If-Range"] = validator
            elif not self.expected:
                raise _CannotResumeError
        return headers

    def _accept(self, reply: "httpx.Response", offset: int) -> int | None:
        """Check that the reply goes on where the archive ends. Returns the full size, if told."""
        tag = reply.headers.get("etag", "")
        validator = tag if tag.startswith('"') else reply.headers.get("last-modified", "")
        if offset:
            part = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", reply.headers.get("content-range", ""))
            # Not every server heeds If-Range.
            is_same = self._old_validator() in ("", validator)
            if not (reply.status_code == 206 and part and int(part[1]) == offset and is_same):
                raise _CannotResumeError
            self._is_spliced = True
            size = part[2]
        else:
            self._validator.write_bytes(validator.encode())
            size = reply.headers.get("content-length", "")
        if not size.isdecimal():
            return None
        check_size(self.asset, int(size))
        return int(size)

    def _old_validator(self) -> str:
        text = self._validator.read_text("latin-1") if self._validator.exists() else ""
        return text if re.fullmatch(r"[!-~]([ -~]*[!-~])?", text) else ""
