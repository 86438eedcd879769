"""Find a project and open it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.project import toml, writer
from pjrt_vendor.project.config import Config, read_config
from pjrt_vendor.project.config.source import Releases
from pjrt_vendor.project.lock import LOCK_NAME, Lock, read_lock

CONFIG_NAME = "pjrt-vendor.toml"


@dataclass(frozen=True)
class Project:
    root: Path
    #: The config's file name: `pjrt-vendor.toml` or `pyproject.toml`.
    config_name: str
    config: Config
    #: Empty before the first upgrade.
    lock: Lock

    @property
    def source_url(self) -> str:
        return self._location("PJRT_VENDOR_SOURCE_URL", self.config.source.url)

    @property
    def releases(self) -> Releases:
        """`[releases]` with its defaults, and its `url` as the environment may replace it."""
        releases = self.config.releases or Releases()
        return replace(releases, url=self._location("PJRT_VENDOR_RELEASES_URL", releases.url))

    def pinned_commit(self) -> str:
        if self.lock.commit is None:
            raise UsageError(
                f"the project has no pin: {LOCK_NAME} is missing or names no commit",
                hint="Run `pjrt-vendor upgrade --latest`, or give it --release or --commit.",
                code="no-lock",
            )
        return self.lock.commit

    def read(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _location(self, variable: str, configured: str) -> str:
        override = os.environ.get(variable, "").strip()
        location, base = (override, Path.cwd()) if override else (configured, self.root)
        # A scheme or scp's `host:path`, but not a drive letter.
        if re.match(r"[^/\\]{2,}:", location):
            return location
        return os.path.normpath(base / Path(location).expanduser())


def find_config(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        if (folder / CONFIG_NAME).is_file():
            return folder / CONFIG_NAME
        pyproject = folder / "pyproject.toml"
        if pyproject.is_file() and b"pjrt-vendor" in pyproject.read_bytes():
            tools = toml.parse(toml.read_text(pyproject), pyproject.name).table("tool")
            if "pjrt-vendor" in tools.values:
                return pyproject
    return None


def find_project(session: Session, start: Path | None = None) -> Project | None:
    """The project around `start` (by default the current folder), opened for reading."""
    path = find_config((start or Path()).absolute())
    if path is None:
        return None
    if writer.is_unfinished(path.parent):
        with writer.exclusive(path.parent, session):
            return find_project(session, start)
    return _load(path)


def open_project(session: Session, start: Path | None = None) -> Project:
    return find_project(session, start) or _no_project()


def project_or_defaults(session: Session) -> Project:
    """For commands that work outside a project too."""
    return find_project(session) or Project(Path.cwd(), CONFIG_NAME, Config(), Lock())


@contextmanager
def changing_project(session: Session, start: Path | None = None) -> Iterator[Project]:
    """The project, with other commands kept from changing it until the block ends."""
    path = find_config((start or Path()).absolute()) or _no_project()
    with writer.exclusive(path.parent, session):
        yield _load(path) if path.exists() else _no_project()


def config_table(text: str, name: str) -> toml.Table:
    top = toml.parse(text, name)
    return top if name == CONFIG_NAME else top.table("tool").table("pjrt-vendor")


def _load(path: Path) -> Project:
    config = read_config(config_table(toml.read_text(path), path.name))
    return Project(path.parent, path.name, config, read_lock(path.parent / LOCK_NAME) or Lock())


def _no_project() -> NoReturn:
    raise UsageError(
        f"no {CONFIG_NAME} or [tool.pjrt-vendor] in this folder or above it",
        hint="Run `pjrt-vendor init`, or `pjrt-vendor init --adopt` if files are vendored already.",
        code="no-project",
    )
