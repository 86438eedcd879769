"""Work out the lock's plugin entries, downloading no archive."""

from pjrt_vendor.artifacts.listings import Listings
from pjrt_vendor.artifacts.sources import Origin, WheelOrigin, find_origin
from pjrt_vendor.core.errors import OutsideError
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.config.plugins import Plugin, PluginSource, ReleaseSource
from pjrt_vendor.project.lock import LockedPlugin
from pjrt_vendor.project.project import Project

_EVERY_PLATFORM = [
    f"{system}-{architecture}"
    for system in ("darwin", "linux", "windows")
    for architecture in ("amd64", "arm64")
]


def lock_plugins(project: Project, session: Session) -> dict[str, dict[str, LockedPlugin]]:
    """The entries for the pin in `project.lock`. Old ones that still fit are kept."""
    listings = Listings(session)
    plugins = {
        name: lock_plugin(project, plugin, listings)
        for name, plugin in project.config.plugins.items()
    }
    return {name: entries for name, entries in plugins.items() if entries}


def trusted_entry(
    project: Project, name: str, platform: str, origin: Origin
) -> LockedPlugin | None:
    """The lock's entry, unless the config or the pin has moved away from it."""
    entry = project.lock.plugins.get(name, {}).get(platform)
    if not entry or entry.source != origin.source:
        return None
    return entry if isinstance(origin, WheelOrigin) or entry.asset == origin.asset else None


def known_platforms(project: Project, plugin: Plugin) -> list[str]:
    locked = project.lock.plugins.get(plugin.name, {})
    return list(plugin.platforms) or sorted({*locked, *plugin.platform_sources})


def has_locked_cuda(project: Project, source: PluginSource) -> bool:
    """Whether the lock's CUDA versions are this plugin's. They are those of one release."""
    lock = project.lock
    return isinstance(source, ReleaseSource) and (source.release or lock.release) == (
        lock.cuda_release or lock.release
    )


def lock_plugin(project: Project, plugin: Plugin, listings: Listings) -> dict[str, LockedPlugin]:
    required = plugin.platforms or tuple(plugin.platform_sources)
    origins = {
        platform: find_origin(project, plugin, platform)
        for platform in plugin.platforms or _EVERY_PLATFORM
        if project.lock.release or not _follows_pin(plugin, platform)
    }
    known = {p: trusted_entry(project, plugin.name, p, origin) for p, origin in origins.items()}
    # With no `platforms`, lock all that the source offers: the lock must not depend on the host.
    is_new = not any(entry for platform, entry in known.items() if platform not in required)
    entries = {}
    for platform, origin in origins.items():
        is_wanted = platform in required or known[platform] is not None
        if not (is_wanted or (is_new and listings.may_have(origin))):
            continue
        try:
            entry = entries[platform] = listings.entry(origin, platform, known[platform])
        except OutsideError as error:
            if is_wanted or error.code != "not-found":
                listings.session.warn(f"plugin {plugin.name} is not locked yet: {error.message}")
            if error.code != "not-found":
                return {p: entry for p, entry in known.items() if entry} | entries
            continue
        if not entry.sha256 and (assets := listings.assets(origin)) and entry.asset not in assets:
            listings.session.warn(f"{origin.source} has no asset {entry.asset}")
    return entries


def _follows_pin(plugin: Plugin, platform: str) -> bool:
    source = plugin.source_for(platform)
    return isinstance(source, ReleaseSource) and not source.release
