"""Work out the lock's plugin entries, downloading no archive."""

from typing import TYPE_CHECKING

from pjrt_vendor.artifacts.sources import Location, Origin, origin_of
from pjrt_vendor.core.errors import OutsideError
from pjrt_vendor.core.session import Session
from pjrt_vendor.net import github
from pjrt_vendor.project.config.plugins import Plugin, PluginSource
from pjrt_vendor.project.lock import LockedPlugin
from pjrt_vendor.project.project import Project

if TYPE_CHECKING:
    from pjrt_vendor.net.wheels import Wheel

_EVERY_PLATFORM = [
    f"{system}-{architecture}"
    for system in ("darwin", "linux", "windows")
    for architecture in ("amd64", "arm64")
]


def lock_plugins(project: Project, session: Session) -> dict[str, dict[str, LockedPlugin]]:
    """`project.lock` has the new pin and the old plugins. Entries that still fit are kept."""
    listings = Listings(session)
    plugins = {
        name: lock_plugin(project, plugin, listings)
        for name, plugin in project.config.plugins.items()
    }
    return {name: entries for name, entries in plugins.items() if entries}


def find_origin(project: Project, plugin: Plugin, platform: str) -> Origin:
    return origin_of(plugin, platform, project.root, project.releases, project.lock.template_values)


def trusted_entry(
    project: Project, name: str, platform: str, origin: Origin
) -> LockedPlugin | None:
    """The lock's entry, unless the config or the pin has moved away from it."""
    entry = project.lock.plugins.get(name, {}).get(platform)
    if entry and entry.source == origin.source and origin.asset in (None, entry.asset):
        return entry
    return None


def known_platforms(project: Project, plugin: Plugin) -> list[str]:
    locked = project.lock.plugins.get(plugin.name, {})
    return list(plugin.platforms) or sorted({*locked, *plugin.platform_sources})


def has_locked_cuda(project: Project, source: PluginSource) -> bool:
    """The lock's CUDA versions are those of one ZML release, and of no other build."""
    lock = project.lock
    release = source.release or lock.release
    return source.from_release and release == (lock.cuda_release or lock.release)


class Listings:
    """What GitHub and the package indexes say of files. Each question is asked once."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._assets: dict[str, dict[str, github.Asset]] = {}
        self._wheels: dict[str, list[Wheel]] = {}
        self._api_is_limited = False
        #: Where each chosen wheel is, by file name.
        self.locations: dict[str, Location] = {}

    def entry(self, origin: Origin, platform: str, known: LockedPlugin | None) -> LockedPlugin:
        """The entry with the best hash to be had without a download."""
        if known and (known.sha256 or origin.wheel):
            return known
        if origin.wheel:
            from pjrt_vendor.net import wheels

            if origin.wheel not in self._wheels:
                self._wheels[origin.wheel] = wheels.list_wheels(origin.wheel, self.session)
            wheel = wheels.choose_wheel(self._wheels[origin.wheel], origin.wheel, platform)
            if wheel.filename not in self.locations:
                wheels.warn_if_yanked(wheel, self.session)
            self.locations[wheel.filename] = wheel.link.location
            return LockedPlugin(origin.source, wheel.filename, wheel.link.sha256)
        assert origin.asset
        asset = self.assets(origin).get(origin.asset)
        return LockedPlugin(origin.source, origin.asset, asset.sha256 if asset else None)

    def assets(self, origin: Origin) -> dict[str, github.Asset]:
        """Empty when they cannot be listed."""
        if not (origin.api and origin.release) or self.session.offline:
            return {}
        if origin.release not in self._assets and not self._api_is_limited:
            try:
                found = github.release_assets(origin.api, origin.release, self.session)
            except OutsideError as error:
                found = {}
                self._api_is_limited = error.code == "rate-limit"
                self.session.warn(
                    f"no digests for {origin.release}: {error.message}. {error.hint} "
                    "Without a digest, the first download gives the hash."
                )
            self._assets[origin.release] = found
        return self._assets.get(origin.release, {})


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
        if not (
            is_wanted or (is_new and (origin.wheel or origin.asset in listings.assets(origin)))
        ):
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
    return source.from_release and not source.release
