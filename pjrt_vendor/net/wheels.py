"""Find a wheel for any platform, and read it without installing it."""

import functools
import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from email import message_from_bytes
from email.message import Message
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag
from packaging.utils import canonicalize_name

from pjrt_vendor.core.errors import ConfigError, FindingError, OutsideError, offline_error
from pjrt_vendor.core.session import Session
from pjrt_vendor.net import http, index
from pjrt_vendor.net.index import Wheel

if TYPE_CHECKING:
    import httpx

_PLATFORM_TAGS = {
    "linux-amd64": r".*linux.*_x86_64",
    "linux-arm64": r".*linux.*_aarch64",
    "darwin-amd64": r"macosx_.*_(x86_64|intel|universal2?)",
    "darwin-arm64": r"macosx_.*_(arm64|universal2)",
    "windows-amd64": r"win_amd64",
    "windows-arm64": r"win_arm64",
}
_OLD_MANYLINUX = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
_LARGEST_WHEEL = 32 << 30
_INDEX_HINT = "Check the name, the version, and the index settings that `pip config list` shows."


def find_wheel(requirement: str, platform: str, session: Session) -> Wheel:
    return WheelFinder(session).best(requirement, platform)


class WheelFinder:
    """Searches the user's indexes, reading each page once."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._pages: dict[object, tuple[list[Wheel], list[OutsideError]]] = {}
        self._warn_once = functools.cache(session.warn)

    def best(self, requirement: str, platform: str) -> Wheel:
        failures: list[OutsideError] = []
        wheels = list(self._offered(requirement, failures))
        if failures and not any(_parse(requirement).specifier.filter(w.version for w in wheels)):
            raise failures[0]
        for failure in failures:
            if failure.code != "offline":
                self._warn_once(f"left out an index: {failure.message}")
        return self._taken(_choose(wheels, requirement, platform))

    def named(self, requirement: str, filename: str) -> Wheel:
        failures: list[OutsideError] = []
        for wheel in self._offered(requirement, failures):
            if wheel.filename == filename:
                return self._taken(wheel)
        absent = OutsideError(f"no index has {filename}", hint=_INDEX_HINT, code="not-found")
        raise failures[0] if failures else absent

    def _offered(self, requirement: str, failures: list[OutsideError]) -> Iterator[Wheel]:
        project = canonicalize_name(_parse(requirement).name)
        for page in index.pages(project, self.session.folder):
            if (key := (getattr(page, "url", page), project)) not in self._pages:
                try:
                    if self.session.offline and isinstance(page, http.Remote):
                        raise offline_error(requirement)
                    self._pages[key] = index.wheels_on(page, project, self.session), []
                except OutsideError as error:
                    self._pages[key] = [], [error]
            failures += self._pages[key][1]
            yield from self._pages[key][0]

    def _taken(self, wheel: Wheel) -> Wheel:
        if wheel.yanked:
            self._warn_once(f"{wheel.filename} was yanked from its index; look for another version")
        return wheel


def _choose(wheels: list[Wheel], requirement: str, platform: str) -> Wheel:
    """The newest wheel that fits. Which Python runs this has no say, so every machine agrees."""
    specifier = _parse(requirement).specifier
    is_exact = any(s.operator in ("==", "===") and "*" not in s.version for s in specifier)
    allowed = [wheel for wheel in wheels if is_exact or not wheel.yanked]
    usable = [wheel for wheel in allowed if _fit(wheel, platform)]
    versions = set(specifier.filter(wheel.version for wheel in usable))
    if not versions:
        newest = ", ".join(map(str, sorted({wheel.version for wheel in usable})[:-6:-1]))
        others = [p for p in _PLATFORM_TAGS if any(_fit(wheel, p) for wheel in allowed)]
        hint = f"There are wheels for {', '.join(others)}." if others else _INDEX_HINT
        raise OutsideError(
            f"no index has a wheel of {requirement} for {platform}",
            hint=f"The newest versions for {platform} are {newest}." if newest else hint,
            code="not-found",
        )
    return max(
        (wheel for wheel in usable if wheel.version in versions),
        key=lambda w: (not w.yanked, w.version, _fit(w, platform), w.filename),
    )


@contextmanager
def open_wheel(wheel: Wheel, session: Session) -> Iterator[zipfile.ZipFile]:
    """Open a wheel. Only the parts that are read are downloaded, if the server takes ranges."""
    place = wheel.location
    try:
        with ExitStack() as stack:
            file = place if isinstance(place, Path) else _open_remote(place, session, stack)
            yield stack.enter_context(zipfile.ZipFile(file))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise FindingError(
            f"{wheel.filename} is damaged: {error}", hint=_INDEX_HINT, code="bad-archive"
        ) from None


def read_metadata(wheel: Wheel, session: Session) -> Message:
    """The wheel's METADATA; `get_all("Requires-Dist", [])` gives its requirements."""
    with open_wheel(wheel, session) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
                return message_from_bytes(archive.read(name))
        raise zipfile.BadZipFile("it has no METADATA")


def _parse(requirement: str) -> Requirement:
    try:
        if not (parsed := Requirement(requirement)).url:
            return parsed
    except InvalidRequirement:
        pass
    raise ConfigError(
        f"{http.shown(requirement)!r} is not a package's name and version",
        hint='Write it like "jax-cuda12-pjrt==0.9.2". For one file, use `url` or `path`.',
    )


def _fit(wheel: Wheel, platform: str) -> tuple[int, ...]:
    """Rank a wheel by how many machines it runs on. Empty for another platform's."""

    def rank(tag: Tag) -> tuple[int, ...]:
        if not re.fullmatch(_PLATFORM_TAGS.get(platform, ""), tag.platform):
            return (0,) if tag.platform == "any" else ()
        family, *numbers = tag.platform.split("_")
        floor = _OLD_MANYLINUX.get(family) or [int(n) for n in numbers[:2] if n.isdecimal()]
        kind = {"musllinux": 1, "linux": 2}.get(family, 3)
        return (kind, *(-number for number in floor), tag.abi in ("none", "abi3"))

    return max(map(rank, wheel.tags))


def _open_remote(remote: http.Remote, session: Session, stack: ExitStack) -> IO[bytes]:
    client = stack.enter_context(http.client(session, remote.network))

    def attempt() -> IO[bytes]:
        with http.get(client, remote, _range(0, 1)) as reply:
            size = reply.headers.get("content-range", "").rpartition("/")[2]
            if size.isdecimal():
                return io.BufferedReader(_RemoteFile(client, remote, int(size), session), 1 << 18)
            whole = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            whole.writelines(http.at_most(_LARGEST_WHEEL, reply.iter_raw(), remote))
            return whole

    return http.Retries(session).run(attempt)


def _range(start: int, end: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}


class _RemoteFile(io.RawIOBase):
    def __init__(
        self, client: "httpx.Client", remote: http.Remote, size: int, session: Session
    ) -> None:
        self.client, self.remote, self.size, self.session = client, remote, size, session
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(offset + (0, self.position, self.size)[whence], 0)
        return self.position

    def readinto(self, buffer: Any) -> int:
        start, end = self.position, min(self.position + len(buffer), self.size)
        if start >= end:
            return 0
        reply = http.Retries(self.session).run(
            lambda: http.read(self.client, self.remote, _range(start, end))
        )
        data = reply.content if reply.status == 206 else reply.content[start:end]
        if len(data) != end - start:
            raise zipfile.BadZipFile("it changed while it was read")
        buffer[: len(data)] = data
        self.position = end
        return len(data)
