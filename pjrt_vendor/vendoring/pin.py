"""Choose the commit and the release to move to."""

from pjrt_vendor.core.errors import OutsideError, UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config.source import CHANNELS
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.catalog import Catalog
from pjrt_vendor.releases.release import channel_of
from pjrt_vendor.upstream.revisions import resolve
from pjrt_vendor.upstream.snapshot import Upstream
from pjrt_vendor.vendoring import requirements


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
    """With neither a revision nor a tag, the latest release."""
    commit = resolve_revision(project, upstream, catalog, session, revision) if revision else None
    if tag:
        tag = catalog.get(tag).tag
    elif not commit:
        tag = _latest(project, catalog, session, ignore_requirements)
    elif project.config.tracks_releases:
        tag = release_built_from(
            project, catalog, session, commit, ignore_requirements=ignore_requirements
        )
    if tag is None:
        return _without_release(project, upstream, catalog, session, commit)
    requirements.enforce(project, catalog, session, tag, ignore=ignore_requirements)
    if commit:
        warn_of_mismatch(catalog, session, commit, tag)
    return Pin(commit or commit_of(catalog, tag), tag)


def resolve_revision(
    project: Project, upstream: Upstream, catalog: Catalog, session: Session, revision: str
) -> str:
    """The commit that `revision` means. A short id is looked for among the known pins first."""

    def likely_commits() -> list[str]:
        commits = [project.lock.commit]
        try:
            if project.config.tracks_releases:
                commits += catalog.commits.values()
        except OutsideError as error:
            session.detail(error.message)
        return [commit for commit in commits if commit]

    return resolve(upstream, revision, likely_commits)


def commit_of(catalog: Catalog, tag: str) -> str:
    if commit := catalog.get(tag).commit:
        return commit
    raise UsageError(
        f"ZML's repository does not say which XLA commit {tag} was built from",
        hint=f"Name both: `pjrt-vendor upgrade --release {tag} --commit REV`.",
        code="unknown-release",
    )


def release_built_from(
    project: Project, catalog: Catalog, session: Session, commit: str, *, ignore_requirements: bool
) -> str | None:
    tags = catalog.in_order_of_choice(project.releases.channel)
    tags = [tag for tag in tags if catalog.commits[tag] == commit]
    return _best_of(project, catalog, session, tags, ignore_requirements) if tags else None


def release_or_warning(
    project: Project, catalog: Catalog, session: Session, commit: str
) -> str | None:
    """For a project that has its commit, and now needs a release too."""
    tag = release_built_from(project, catalog, session, commit, ignore_requirements=False)
    if tag is None:
        session.warn(
            f"no release was built from {commit[:7]}; "
            f"name yours with `pjrt-vendor upgrade --commit {commit[:7]} --release TAG`"
        )
    return tag


def warn_of_mismatch(catalog: Catalog, session: Session, commit: str, tag: str) -> None:
    built_from = catalog.get(tag).commit
    if built_from and built_from != commit:
        session.warn(
            f"the vendored files are from commit {commit[:7]}, "
            f"but the plugins of {tag} were built from {built_from[:7]}"
        )


def _latest(
    project: Project, catalog: Catalog, session: Session, ignore_requirements: bool
) -> str | None:
    """None when the project should stay where it is."""
    channel, tags = project.releases.channel, list(catalog.commits)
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
            session.note(
                f"the {other} channel has newer builds, up to {newest}; "
                f'to follow it, set channel = "{other}" in [releases]'
            )
    best, current = (
        _best_of(project, catalog, session, in_channel, ignore_requirements),
        project.lock.release,
    )
    if current in tags[: tags.index(best)]:
        session.note(f"staying on {current}, which is newer than {best}")
        return None
    return best


def _best_of(
    project: Project, catalog: Catalog, session: Session, tags: list[str], ignore_requirements: bool
) -> str:
    """The first that meets the requirements, or else the first, for `enforce` to explain."""
    best = (
        tags[0]
        if ignore_requirements
        else requirements.first_that_meets(project, catalog, tags) or tags[0]
    )
    passed_over: dict[str, list[str]] = {}
    for tag in tags[: tags.index(best)]:
        lacks = (
            each.lacks for each in requirements.shortfalls(project, catalog, tag) if each.certain
        )
        passed_over.setdefault(" and ".join(lacks), []).append(tag)
    for reason, skipped in passed_over.items():
        session.warn(f"passed over {', '.join(skipped)} for lack of {reason}")
    return best


def _without_release(
    project: Project, upstream: Upstream, catalog: Catalog, session: Session, commit: str | None
) -> Pin:
    locked = project.lock.pin
    if commit is None:
        return locked
    if not project.config.tracks_releases:
        return locked if commit == locked.commit else Pin(commit, None)
    upstream.at(commit)  # A commit that does not exist deserves its error, not this warning.
    stays = f"the plugins stay at {locked.release}" if locked.release else "no release is pinned"
    nearest = _nearest_releases(project, upstream, catalog, commit)
    session.warn(f"no release was built from {commit[:7]}, so {stays}.{nearest}")
    return Pin(commit, locked.release)


def _nearest_releases(project: Project, upstream: Upstream, catalog: Catalog, commit: str) -> str:
    tags = catalog.in_order_of_choice(project.releases.channel)
    best_tags = {catalog.commits[tag] or "": tag for tag in reversed(tags)}
    best_tags.pop("", None)
    try:
        times = upstream.commit_times({commit, *best_tags})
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
