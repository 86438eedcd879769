"""What the steps of one command share."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from pjrt_vendor.core.errors import OutsideError
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.upstream.closure import Groups
from pjrt_vendor.upstream.revisions import resolve
from pjrt_vendor.upstream.snapshot import Snapshot, Upstream


@dataclass
class Context:
    project: Project
    session: Session

    @cached_property
    def source(self) -> Upstream:
        return Upstream(self.project.source_url, self.session)

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.project.releases.url, self.session)

    @property
    def locked_pin(self) -> Pin:
        return Pin(self.project.lock.commit, self.project.lock.release)

    @cached_property
    def locked_snapshot(self) -> Snapshot | None:
        """None before the first upgrade."""
        commit = self.project.lock.commit
        return self.source.at(commit) if commit else None

    @cached_property
    def locked_files(self) -> Groups:
        """Upstream's own content of what is vendored now.

        The lock says which files those are, since the config may already be ahead of it.
        """
        files = self.project.lock.files.values()
        snapshot = self.locked_snapshot
        contents = snapshot.read(file.upstream for file in files) if snapshot else {}
        groups: Groups = {}
        for file in files:
            if file.upstream in contents:
                groups.setdefault(file.group, {})[file.upstream] = contents[file.upstream]
        return groups

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        """Fetch the old pin's files meanwhile. A failure shows when they are asked for again."""
        with ThreadPoolExecutor(1) as background:
            background.submit(lambda: self.locked_files)
            yield

    def resolve(self, revision: str) -> str:
        return resolve(self.source, revision, self._likely_commits)

    def _likely_commits(self) -> list[str]:
        commits = [self.project.lock.commit]
        try:
            if self.project.config.tracks_releases:
                commits += self.catalog.commits.values()
        except OutsideError as error:
            self.session.detail(error.message)
        return [commit for commit in commits if commit]
