"""Choose the commit and the release to move to."""

from pjrt_vendor.core.errors import OutsideError, UsageError
from pjrt_vendor.project.config.source import CHANNELS
from pjrt_vendor.project.lock import Pin
from pjrt_vendor.releases.release import channel_of
from pjrt_vendor.vendoring import requirements
from pjrt_vendor.vendoring.context import Context


def choose_pin(
    context: Context, revision: str | None, tag: str | None, *, ignore_requirements: bool = False
) -> Pin:
    """With neither a revision nor a tag, the latest release."""
    commit = context.resolve(revision) if revision else None
    if tag:
        tag = context.catalog.get(tag).tag
    elif not commit:
        tag = _latest(context, ignore_requirements)
    elif context.project.config.tracks_releases:
        tag = release_built_from(context, commit, ignore_requirements=ignore_requirements)
    if tag is None:
        return _without_release(context, commit)
    requirements.enforce(context, tag, ignore=ignore_requirements)
    if commit:
        warn_of_mismatch(context, commit, tag)
    return Pin(commit or commit_of(context, tag), tag)


def commit_of(context: Context, tag: str) -> str:
    if commit := context.catalog.get(tag).commit:
        return commit
    raise UsageError(
        f"ZML's repository does not say which XLA commit {tag} was built from",
        hint=f"Name both: `pjrt-vendor upgrade --release {tag} --commit REV`.",
        code="unknown-release",
    )


def release_built_from(context: Context, commit: str, *, ignore_requirements: bool) -> str | None:
    catalog = context.catalog
    tags = catalog.in_order_of_choice(context.project.releases.channel)
    tags = [tag for tag in tags if catalog.commits[tag] == commit]
    return _best_of(context, tags, ignore_requirements) if tags else None


def release_or_warning(context: Context, commit: str) -> str | None:
    """For a project that has its commit, and now needs a release too."""
    tag = release_built_from(context, commit, ignore_requirements=False)
    if tag is None:
        context.session.warn(
            f"no release was built from {commit[:7]}; "
            f"name yours with `pjrt-vendor upgrade --commit {commit[:7]} --release TAG`"
        )
    return tag


def warn_of_mismatch(context: Context, commit: str, tag: str) -> None:
    built_from = context.catalog.get(tag).commit
    if built_from and built_from != commit:
        context.session.warn(
            f"the vendored files are from commit {commit[:7]}, "
            f"but the plugins of {tag} were built from {built_from[:7]}"
        )


def _latest(context: Context, ignore_requirements: bool) -> str | None:
    """None when the project should stay where it is."""
    channel, tags = context.project.releases.channel, list(context.catalog.commits)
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
            context.session.note(
                f"the {other} channel has newer builds, up to {newest}; "
                f'to follow it, set channel = "{other}" in [releases]'
            )
    best, current = _best_of(context, in_channel, ignore_requirements), context.project.lock.release
    if current in tags[: tags.index(best)]:
        context.session.note(f"staying on {current}, which is newer than {best}")
        return None
    return best


def _best_of(context: Context, tags: list[str], ignore_requirements: bool) -> str:
    """The first that meets the requirements, or else the first, for `enforce` to explain."""
    best = (
        tags[0] if ignore_requirements else requirements.first_that_meets(context, tags) or tags[0]
    )
    passed_over: dict[str, list[str]] = {}
    for tag in tags[: tags.index(best)]:
        lacks = (each.lacks for each in requirements.shortfalls(context, tag) if each.certain)
        passed_over.setdefault(" and ".join(lacks), []).append(tag)
    for reason, skipped in passed_over.items():
        context.session.warn(f"passed over {', '.join(skipped)} for lack of {reason}")
    return best


def _without_release(context: Context, commit: str | None) -> Pin:
    locked = context.locked_pin
    if commit is None:
        return locked
    if not context.project.config.tracks_releases:
        return locked if commit == locked.commit else Pin(commit, None)
    context.source.at(commit)  # A commit that does not exist deserves its error, not this warning.
    stays = f"the plugins stay at {locked.release}" if locked.release else "no release is pinned"
    context.session.warn(
        f"no release was built from {commit[:7]}, so {stays}.{_nearest_releases(context, commit)}"
    )
    return Pin(commit, locked.release)


def _nearest_releases(context: Context, commit: str) -> str:
    catalog = context.catalog
    tags = catalog.in_order_of_choice(context.project.releases.channel)
    best_tags = {catalog.commits[tag] or "": tag for tag in reversed(tags)}
    best_tags.pop("", None)
    try:
        times = context.source.commit_times({commit, *best_tags})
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
