"""Choose the commit and the release to move to."""

from dataclasses import dataclass

from pjrt_vendor.core.errors import OutsideError, UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config.source import CHANNELS
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.upstream.revisions import resolve
from pjrt_vendor.upstream.snapshot import Upstream
from pjrt_vendor.vendoring import requirements


@dataclass(frozen=True)
class Pins:
    """Turns what a user names (a revision, a release, or the latest) into a project's pin."""

    project: Project
    upstream: Upstream
    catalog: Catalog
    session: Session
    ignore_requirements: bool = False

    def choose(self, revision: str | None, tag: str | None) -> Pin:
        """The pin to upgrade to. With neither a revision nor a tag, the latest release."""
        commit = self.resolve(revision) if revision else None
        if tag:
            tag = self.catalog.get(tag).tag
        elif not commit:
            tag = self._latest()
        elif self.project.config.tracks_releases:
            tag = self.release_of(commit)
        if tag is None:
            return self._without_release(commit) if commit else self.project.lock.pin
        ignore = self.ignore_requirements
        requirements.enforce(self.project, self.catalog, self.session, tag, ignore=ignore)
        if commit:
            self.warn_of_mismatch(commit, tag)
        return Pin(commit or self.catalog.commit_of(tag), tag)

    def named(self, *names: str) -> list[Pin]:
        """The pins to compare, each named by a release or a revision.

        A commit is paired with its release only where releases are in play anyway.
        """
        channel_of = self.catalog.provider.channel_of
        releases = [
            self.catalog.find(n) if channel_of(n.lower()) or "." in n else None for n in names
        ]
        is_paired = any(releases) or self.project.config.tracks_releases
        pins = []
        for name, release in zip(names, releases, strict=True):
            commit = self.catalog.commit_of(release.tag) if release else self.resolve(name)
            tags = (
                [release.tag] if release else self.catalog.built_from(commit) if is_paired else []
            )
            pins.append(Pin(commit, next(iter(tags), None)))
        return pins

    def resolve(self, revision: str) -> str:
        """The commit that `revision` means. A short id is looked for among known pins first."""
        try:
            return resolve(self.upstream, revision, self._likely_commits)
        except UsageError as error:
            if self.catalog.provider.channel_of(revision.strip().lower()):
                error.hint = (
                    "If you mean a release, `pjrt-vendor releases` lists them; "
                    "`upgrade` needs --release."
                )
            raise

    def release_of(self, commit: str) -> str | None:
        """The best release that was built from `commit`."""
        tags = self.catalog.built_from(commit)
        return self._best_of(tags) if tags else None

    def release_or_warning(self, commit: str) -> str | None:
        """The release for a project that has its commit, and now needs a release too."""
        if (tag := self.release_of(commit)) is None:
            self.session.warn(
                f"no release was built from {commit[:7]}; "
                f"name yours with `pjrt-vendor upgrade --commit {commit[:7]} --release TAG`"
            )
        return tag

    def warn_of_mismatch(self, commit: str, tag: str) -> None:
        built_from = self.catalog.get(tag).commit
        if built_from and built_from != commit:
            self.session.warn(
                f"the vendored files are from commit {commit[:7]}, "
                f"but the plugins of {tag} were built from {built_from[:7]}"
            )

    def _likely_commits(self) -> list[str]:
        commits = [self.project.lock.commit]
        try:
            if self.project.config.tracks_releases:
                commits += self.catalog.list_commits().values()
        except OutsideError as error:
            self.session.detail(error.message)
        return [commit for commit in commits if commit]

    def _latest(self) -> str | None:
        """The channel's best release, or None when the project should stay where it is."""
        channel, channel_of = self.catalog.channel, self.catalog.provider.channel_of
        tags = self.catalog.list_tags()
        in_channel = [tag for tag in tags if channel_of(tag) == channel]
        if not in_channel:
            raise UsageError(
                f"there is no release in the {channel} channel",
                hint="Check `url` and `channel` in [releases].",
                code="unknown-release",
            )
        newer = tags[: tags.index(in_channel[0])]
        for other in CHANNELS:
            if newest := next((tag for tag in newer if channel_of(tag) == other), None):
                self.session.note(
                    f"the {other} channel has newer builds, up to {newest}; "
                    f'to follow it, set channel = "{other}" in [releases]'
                )
        best, current = self._best_of(in_channel), self.project.lock.release
        if current in tags[: tags.index(best)]:
            self.session.note(f"staying on {current}, which is newer than {best}")
            return None
        return best

    def _best_of(self, tags: list[str]) -> str:
        if self.ignore_requirements:
            return tags[0]
        return requirements.best_release(self.project, self.catalog, self.session, tags)

    def _without_release(self, commit: str) -> Pin:
        locked = self.project.lock.pin
        if not self.project.config.tracks_releases:
            return locked if commit == locked.commit else Pin(commit, None)
        self.upstream.at(commit)  # A commit that does not exist deserves its error, not a warning.
        stays = (
            f"the plugins stay at {locked.release}" if locked.release else "no release is pinned"
        )
        nearest = self._nearest_releases(commit)
        self.session.warn(f"no release was built from {commit[:7]}, so {stays}.{nearest}")
        return Pin(commit, locked.release)

    def _nearest_releases(self, commit: str) -> str:
        commits = self.catalog.list_commits()
        best_tags = {commits[tag] or "": tag for tag in reversed(self.catalog.in_order_of_choice())}
        best_tags.pop("", None)
        try:
            times = self.upstream.commit_times({commit, *best_tags})
        except OutsideError:
            return " `pjrt-vendor releases` lists the commits that have one."
        own = times.pop(commit, 0)
        by_time = sorted(times, key=times.__getitem__)
        before = [each for each in by_time if times[each] <= own][-1:]
        after = [each for each in by_time if times[each] > own][:1]
        nearest = [
            f"{best_tags[each]} ({each[:7]}, {'earlier' if each in before else 'later'})"
            for each in before + after
        ]
        return f" Nearest: {' and '.join(nearest)}." if nearest else ""


# The old entry points, until their callers have moved to `Pins`.
def choose_pin(
    project: Project,
    upstream: Upstream,
    catalog: Catalog,
    session: Session,
    revision: str | None,
    tag: str | None,
    *,
    ignore_requirements: bool = False,
) -> Pin:
    catalog.channel = project.releases.channel
    return Pins(project, upstream, catalog, session, ignore_requirements).choose(revision, tag)


def resolve_revision(
    project: Project, upstream: Upstream, catalog: Catalog, session: Session, revision: str
) -> str:
    return Pins(project, upstream, catalog, session).resolve(revision)


def commit_of(catalog: Catalog, tag: str) -> str:
    return catalog.commit_of(tag)


def release_built_from(
    project: Project, catalog: Catalog, session: Session, commit: str, *, ignore_requirements: bool
) -> str | None:
    upstream = Upstream(project.source_url, session)
    catalog.channel = project.releases.channel
    return Pins(project, upstream, catalog, session, ignore_requirements).release_of(commit)


def release_or_warning(
    project: Project, catalog: Catalog, session: Session, commit: str
) -> str | None:
    upstream = Upstream(project.source_url, session)
    catalog.channel = project.releases.channel
    return Pins(project, upstream, catalog, session).release_or_warning(commit)


def warn_of_mismatch(catalog: Catalog, session: Session, commit: str, tag: str) -> None:
    built_from = catalog.get(tag).commit
    if built_from and built_from != commit:
        session.warn(
            f"the vendored files are from commit {commit[:7]}, "
            f"but the plugins of {tag} were built from {built_from[:7]}"
        )
