"""Find a wheel for any platform, and read it without installing it."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from email import message_from_bytes
from email.message import Message
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from pjrt_vendor.core.errors import ConfigError, FindingError, OutsideError, offline_error
from pjrt_vendor.core.session import Session
from pjrt_vendor.net import http, index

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
_INDEX_HINT = "Check the name, the version, and the index settings that `pip config list` shows."


@dataclass(frozen=True)
class Wheel:
    version: Version
    tags: frozenset[Tag]
    link: index.Link

    @property
    def filename(self) -> str:
        return self.link.filename


def find_wheel(requirement: str, platform: str, session: Session) -> Wheel:
    wheel = choose_wheel(list_wheels(requirement, session), requirement, platform)
    return warn_if_yanked(wheel, session)


def list_wheels(requirement: str, session: Session) -> list[Wheel]:
    """Every wheel of the project that `requirement` names, whatever its version."""
    failures: list[OutsideError] = []
    wheels = list(_offered(requirement, session, failures))
    specifier = _parse(requirement).specifier
    if failures and not any(specifier.filter(wheel.version for wheel in wheels)):
        raise failures[0]
    for failure in failures:
        if failure.code != "offline":
            session.warn(f"left out an index: {failure.message}")
    return wheels


def choose_wheel(wheels: list[Wheel], requirement: str, platform: str) -> Wheel:
    """The newest wheel that fits. Which Python runs this has no say, so every machine agrees."""
    specifier = _parse(requirement).specifier
    is_exact = any(s.operator in ("==", "===") and "*" not in s.version for s in specifier)
    allowed = [wheel for wheel in wheels if is_exact or not wheel.link.yanked]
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
        key=lambda w: (not w.link.yanked, w.version, _fit(w, platform), w.filename),
    )


def find_locked_wheel(requirement: str, filename: str, session: Session) -> Wheel:
    failures: list[OutsideError] = []
    for wheel in _offered(requirement, session, failures):
        if wheel.filename == filename:
            return warn_if_yanked(wheel, session)
    if failures:
        raise failures[0]
    raise OutsideError(f"no index has {filename}", hint=_INDEX_HINT, code="not-found")


@contextmanager
def open_wheel(wheel: Wheel, session: Session) -> Iterator[zipfile.ZipFile]:
    """Only the parts that are read are downloaded, if the server takes range requests."""
    place = wheel.link.location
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


def _offered(requirement: str, session: Session, failures: list[OutsideError]) -> Iterator[Wheel]:
    project = canonicalize_name(_parse(requirement).name)
    for page in index.pages(project):
        try:
            if session.offline and isinstance(page, http.Remote):
                raise offline_error(requirement)
            links = index.links(page, session)
        except OutsideError as error:
            failures.append(error)
            continue
        for link in links:
            try:
                name, version, _, tags = parse_wheel_filename(link.filename)
            except ValueError:
                continue
            if name == project and re.fullmatch(r"[\w.+!-]+", link.filename):
                yield Wheel(version, tags, link)


def _fit(wheel: Wheel, platform: str) -> tuple[int, ...]:
    """Empty for another platform's wheel, and greatest for the one that runs on most machines."""

    def rank(tag: Tag) -> tuple[int, ...]:
        if not re.fullmatch(_PLATFORM_TAGS.get(platform, ""), tag.platform):
            return (0,) if tag.platform == "any" else ()
        family, *numbers = tag.platform.split("_")
        floor = _OLD_MANYLINUX.get(family) or [int(n) for n in numbers[:2] if n.isdecimal()]
        kind = {"musllinux": 1, "linux": 2}.get(family, 3)
        return (kind, *(-number for number in floor), tag.abi in ("none", "abi3"))

    return max(map(rank, wheel.tags))


def warn_if_yanked(wheel: Wheel, session: Session) -> Wheel:
    if wheel.link.yanked:
        session.warn(f"{wheel.filename} was yanked from its index; look for another version")
    return wheel


def _open_remote(remote: http.Remote, session: Session, stack: ExitStack) -> IO[bytes]:
    import tempfile

    client = stack.enter_context(http.client(session, remote.network))

    def attempt() -> IO[bytes]:
        with http.get(client, remote, _range(0, 1)) as reply:
            size = reply.headers.get("content-range", "").rpartition("/")[2]
            if size.isdecimal():
                return io.BufferedReader(_RemoteFile(client, remote, int(size), session), 1 << 18)
            whole = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            whole.writelines(reply.iter_raw())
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
        data = reply.content if reply.status_code == 206 else reply.content[start:end]
        if len(data) != end - start:
            raise zipfile.BadZipFile("it changed while it was read")
        buffer[: len(data)] = data
        self.position = end
        return len(data)

    def readall(self) -> bytes:
        buffer = bytearray(max(self.size - self.position, 0))
        self.readinto(buffer)
        return bytes(buffer)
