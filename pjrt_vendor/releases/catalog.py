"""ZML's releases: the tags of its repository, and what each was built from."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property

from pjrt_vendor.core.cache import recall, remember
from pjrt_vendor.core.encoding import decode, encode
from pjrt_vendor.core.errors import OutsideError, UsageError, did_you_mean
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.values import version_of
from pjrt_vendor.releases.release import Release, channel_of
from pjrt_vendor.releases.zml import FILES, read_commits, read_release
from pjrt_vendor.upstream.repository import Repository

_TAG_FORMAT = "%(refname:strip=2) %(creatordate:iso-strict) %(objectname) %(*objectname)"


@dataclass(frozen=True)
class _Tag:
    #: The commit of ZML's own repository, to notice a tag that moved.
    target: str
    date: str
    #: The cache keeps files, not the facts in them, so a fixed reader needs no new fetch.
    files: dict[str, str]


class Catalog:
    def __init__(self, url: str, session: Session) -> None:
        self._repository = Repository(url, session)
        self._session = session
        self._entry = f"releases/{sha256(encode(' '.join([self._repository.name, *FILES])))}"
        self._releases: dict[str, Release] = {}

    @cached_property
    def commits(self) -> dict[str, str | None]:
        """Every release's tag, newest first, with its XLA commit."""
        return {
            tag: read_commits(self._tags[tag].files).get("") for tag in _newest_first(self._tags)
        }

    def find(self, name: str) -> Release | None:
        """A release by its tag, in any letter case and with or without the `v`."""
        # A cached tag needs no request.
        tag = name if name in self._cached else _spelling(name, self._tags)
        if tag is None:
            return None
        if tag not in self._releases:
            tags = self.__dict__.get("_tags", {})
            self._releases[tag] = read_release(tag, (tags.get(tag) or self._cached[tag]).files)
        return self._releases[tag]

    def get(self, name: str) -> Release:
        if release := self.find(name):
            return release
        raise UsageError(
            f"{self._repository.name} has no release {name!r}",
            hint=f"{did_you_mean(name, self._tags)} `pjrt-vendor releases` lists them.".strip(),
            code="unknown-release",
        )

    def in_order_of_choice(self, channel: str) -> list[str]:
        """The channel's tags, newest first, and then the others."""
        return sorted(self.commits, key=lambda tag: channel_of(tag) != channel)

    @cached_property
    def _cached(self) -> dict[str, _Tag]:
        return {tag: _Tag(**kept) for tag, kept in json.loads(recall(self._entry) or "{}").items()}

    @cached_property
    def _tags(self) -> dict[str, _Tag]:
        try:
            if self._cached and self._is_current(self._cached):
                return self._cached
            tags = self._fetch()
        except OutsideError:
            if not self._cached:
                raise
            if not self._session.offline:
                self._session.warn(
                    f"{self._repository.name} is out of reach; using the releases as last read"
                )
            return self._cached
        remember(self._entry, json.dumps({tag: asdict(tags[tag]) for tag in tags}).encode())
        return tags

    def _is_current(self, tags: dict[str, _Tag]) -> bool:
        refs = self._repository.refs("refs/tags/*")
        targets = {ref.removeprefix("refs/tags/"): target for ref, target in refs.items()}
        releases = {tag: target for tag, target in targets.items() if channel_of(tag)}
        return releases == {name: tag.target for name, tag in tags.items()}

    def _fetch(self) -> dict[str, _Tag]:
        # The files of interest are small; git fetches a larger one when it is read.
        wants, large = ["+refs/tags/*:refs/tags/*"], "blob:limit=24k"
        with self._repository.open("the list of releases", wants, leave_out=large) as objects:
            listing = decode(objects.git("for-each-ref", f"--format={_TAG_FORMAT}", "refs/tags"))
            rows = [row for row in map(str.split, listing.splitlines()) if channel_of(row[0])]
            texts = objects.read([f"{row[-1]}:{path}" for row in rows for path in FILES])
        return {
            tag: _Tag(
                ids[-1],
                date,
                {path: decode(text) for path in FILES if (text := texts.get(f"{ids[-1]}:{path}"))},
            )
            for tag, date, *ids in rows
        }


def _spelling(name: str, tags: dict[str, _Tag]) -> str | None:
    folded = {tag.lower(): tag for tag in tags}
    name = name.strip().lower()
    return folded.get(name) or folded.get(f"v{name}")


def _newest_first(tags: dict[str, _Tag]) -> list[str]:
    """Numbered tags go by version and dated ones by the date in their name."""
    versions = {tag: version for tag in tags if (version := version_of(tag))}
    numbered = sorted(versions, key=lambda tag: ([*map(int, versions[tag].split("."))], tag))
    dates, latest = {}, ""
    for tag in numbered:
        dates[tag] = latest = max(latest, tags[tag].date[:19].replace(":", "-"))
    dates |= {tag: tag.partition("-")[2] for tag in sorted(tags) if tag not in versions}
    return sorted(dates, key=dates.__getitem__)[::-1]
