"""A project's releases: the tags of a repository, and what each was built from."""

import json
from dataclasses import asdict, dataclass

from pjrt_vendor.core.cache import recall, remember
from pjrt_vendor.core.encoding import decode, encode
from pjrt_vendor.core.errors import OutsideError, UsageError, did_you_mean
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config.source import Releases
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.providers import provider_for
from pjrt_vendor.releases.release import Release
from pjrt_vendor.upstream.repository import Repository
from pjrt_vendor.upstream.snapshot import Upstream

_TAG_FORMAT = "%(refname:strip=2) %(creatordate:iso-strict) %(objectname) %(*objectname)"


@dataclass(frozen=True)
class _Tag:
    #: The commit that the tag names, to notice a tag that moved.
    target: str
    date: str
    #: The cache keeps files, not the facts in them, so a fixed reader needs no new fetch.
    files: dict[str, str]


class Catalog:
    """Lists and reads releases. Any method may ask the repository, once in a run."""

    def __init__(self, settings: Releases | str, session: Session) -> None:
        settings = Releases(settings) if isinstance(settings, str) else settings
        self.provider = provider_for(settings)
        self.channel = settings.channel
        self._repository = Repository(settings.url, session)
        self._session = session
        key = " ".join([self._repository.name, *self.provider.files])
        self._entry = f"releases/{sha256(encode(key))}"
        self._tags: dict[str, _Tag] = {}
        self._is_listed = False
        self._releases: dict[str, Release] = {}

    def list_tags(self) -> list[str]:
        """Every release's tag, newest first."""
        return self.provider.newest_first({name: tag.date for name, tag in self._list().items()})

    def list_commits(self) -> dict[str, str | None]:
        """Every release's tag, newest first, with its XLA commit."""
        return {tag: self.provider.read_commit(self._tags[tag].files) for tag in self.list_tags()}

    def in_order_of_choice(self) -> list[str]:
        """The followed channel's tags, newest first, and then the others."""
        return sorted(self.list_tags(), key=lambda t: self.provider.channel_of(t) != self.channel)

    def built_from(self, commit: str) -> list[str]:
        """The releases of one XLA commit, in order of choice."""
        commits = self.list_commits()
        return [tag for tag in self.in_order_of_choice() if commits[tag] == commit]

    def find(self, name: str) -> Release | None:
        """A release by its tag, in any letter case and with or without the `v`."""
        # A cached tag needs no request.
        tag = name if name in self._recall() else _spelling(name, self._list())
        if tag and tag not in self._releases:
            self._releases[tag] = self.provider.read_release(tag, self._tags[tag].files)
        return self._releases[tag] if tag else None

    def get(self, name: str) -> Release:
        if release := self.find(name):
            return release
        raise UsageError(
            f"{self._repository.name} has no release {name!r}",
            hint=f"{did_you_mean(name, self._tags)} `pjrt-vendor releases` lists them.".strip(),
            code="unknown-release",
        )

    def commit_of(self, tag: str) -> str:
        if commit := self.get(tag).commit:
            return commit
        raise UsageError(
            f"{self._repository.name} does not say which XLA commit {tag} was built from",
            hint=f"Name both: `pjrt-vendor upgrade --release {tag} --commit REV`.",
            code="unknown-release",
        )

    def _recall(self) -> dict[str, _Tag]:
        if not (self._tags or self._is_listed):
            cached = json.loads(recall(self._entry) or "{}")
            self._tags = {tag: _Tag(**kept) for tag, kept in cached.items()}
        return self._tags

    def _list(self) -> dict[str, _Tag]:
        try:
            if not self._is_listed and not (self._recall() and self._is_current(self._tags)):
                self._tags = self._fetch()
                remember(self._entry, json.dumps(self._tags, default=asdict).encode())
        except OutsideError:
            if not self._tags:
                raise
            if not self._session.offline:
                self._session.warn(
                    f"{self._repository.name} is out of reach; using the releases as last read"
                )
        self._is_listed = True
        return self._tags

    def _is_current(self, tags: dict[str, _Tag]) -> bool:
        refs = self._repository.refs("refs/tags/*")
        targets = {ref.removeprefix("refs/tags/"): target for ref, target in refs.items()}
        releases = {tag: target for tag, target in targets.items() if self.provider.channel_of(tag)}
        return releases == {name: tag.target for name, tag in tags.items()}

    def _fetch(self) -> dict[str, _Tag]:
        paths, channel_of = self.provider.files, self.provider.channel_of
        # The files of interest are small; git fetches a larger one when it is read.
        wants, large = ["+refs/tags/*:refs/tags/*"], "blob:limit=24k"
        with self._repository.open("the list of releases", wants, leave_out=large) as objects:
            listing = decode(objects.git("for-each-ref", f"--format={_TAG_FORMAT}", "refs/tags"))
            rows = [row for row in map(str.split, listing.splitlines()) if channel_of(row[0])]
            texts = objects.read([f"{row[-1]}:{path}" for row in rows for path in paths])
        return {
            tag: _Tag(
                ids[-1],
                date,
                {path: decode(text) for path in paths if (text := texts.get(f"{ids[-1]}:{path}"))},
            )
            for tag, date, *ids in rows
        }


def open_upstreams(project: Project, session: Session) -> tuple[Upstream, Catalog]:
    """The XLA repository and the releases that a project follows. Nothing is fetched yet."""
    return Upstream(project.source_url, session), Catalog(project.releases, session)


def _spelling(name: str, tags: dict[str, _Tag]) -> str | None:
    folded = {tag.lower(): tag for tag in tags}
    name = name.strip().lower()
    return folded.get(name) or folded.get(f"v{name}")
