"""What the config asks for, for one plugin on one platform, and where that can be had."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from urllib.parse import quote, unquote

from pjrt_vendor.core.errors import ConfigError, OutsideError, UsageError, did_you_mean
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.paths import is_plain
from pjrt_vendor.core.placeholders import fill
from pjrt_vendor.core.session import Session
from pjrt_vendor.net import github, http
from pjrt_vendor.project.config.plugins import PathSource, Plugin, UrlSource, WheelSource
from pjrt_vendor.project.config.source import Releases

Location = http.Remote | Path


@dataclass(frozen=True)
class Origin:
    #: The lock's `source`. It has no login and no absolute path.
    source: str
    #: None for a wheel, whose file name and location only an index knows.
    asset: str | None = None
    location: Location | None = None
    release: str | None = None
    wheel: str | None = None
    #: The GitHub API that knows the release.
    api: str | None = None


def origin_of(
    plugin: Plugin, platform: str, root: Path, releases: Releases, pin: Mapping[str, str]
) -> Origin:
    """`pin` has the values of a `[[bump]]`."""
    source = plugin.source_for(platform)
    if isinstance(source, WheelSource):
        return Origin(f"wheel {source.wheel}", wheel=source.wheel)
    system, _, architecture = platform.partition("-")
    values = {**pin, "platform": platform, "os": system, "arch": architecture}
    if isinstance(source, UrlSource | PathSource):
        key = "url" if isinstance(source, UrlSource) else "path"
        template = getattr(source, key)
        text = _expand(template, values, f"plugins.{plugin.name}.{key}")
        location = http.locate(text, root)
        asset = _file_name(location) or plugin.name
        return Origin(f"{key} {_portable(text, location)}", asset, location)
    release = source.release or pin.get("release")
    if release is None:
        raise UsageError(
            f"plugin {plugin.name} comes from a release, and the lock pins none",
            hint="Run `pjrt-vendor upgrade --latest`, or give it --release.",
            code="no-lock",
        )
    asset = f"pjrt-{plugin.backend}_{platform}.tar.gz"
    if plugin.backend == "metal":
        asset = f"pjrt-metal_{platform.replace('darwin', 'macos')}.tar.zst"
    values |= {"release": release, "asset": asset}
    location = http.locate(_expand(releases.download_url, values, "releases.download_url"), root)
    api = releases.api_url or github.api_of(releases.url)
    return Origin(f"release {release}", asset, location, release=release, api=api)


def mirror_path(origin: Origin, asset: str, digest: str) -> str:
    """A hash stands in for the release of a wheel or a URL, whose file names may clash."""
    return f"{origin.release or digest}/{asset}"


def locations(
    origin: Origin, asset: str, digest: str | None, session: Session
) -> Iterator[Location]:
    """The places to try in turn. Each is looked up only when the one before it has failed."""
    mirror = os.environ.get("PJRT_VENDOR_MIRROR", "").strip()
    if isinstance(origin.location, Path) and origin.location.is_file():
        mirror = ""
    if mirror and digest:
        top, path = http.locate(mirror, session.folder), mirror_path(origin, asset, digest)
        yield top / path if isinstance(top, Path) else http.Remote(_below(top.url, path))
    elif mirror:
        session.note(f"not using the mirror for {asset}: the lock has no hash to check it by")
    if origin.location:
        yield origin.location
    elif origin.wheel:
        from pjrt_vendor.net.wheels import find_locked_wheel

        yield find_locked_wheel(origin.wheel, asset, session).link.location


def private_location(origin: Origin, asset: str, session: Session) -> Location | None:
    """A private repository hides its assets from all but the API."""
    if not (origin.api and origin.release and github.token()):
        return None
    try:
        found = github.release_assets(origin.api, origin.release, session).get(asset)
    except OutsideError as error:
        session.detail(error.message)
        return None
    return found.download if found else None


def _below(url: str, path: str) -> str:
    base, mark, query = url.partition("?")
    return f"{base.rstrip('/')}/{quote(path)}{mark}{query}"


def _expand(template: str, values: dict[str, str], key: str) -> str:
    for name in re.findall(r"\{(\w+)\}", template):
        if name not in values:
            hint = "Pin a commit or a release with `pjrt-vendor upgrade`, or use another value. "
            raise ConfigError(
                f"{key}: {{{name}}} is not known at this pin",
                hint=(hint + did_you_mean(name, values)).strip(),
                code="unknown-value",
            )
    return fill(template, values)


def _file_name(location: Location) -> str | None:
    path = location.name if isinstance(location, Path) else unquote(http.shown(location.url))
    name = path.rpartition("/")[2]
    return name if is_plain(name) else None


def _portable(text: str, location: Location) -> str:
    if isinstance(location, Path):
        is_absolute = PureWindowsPath(text).anchor or text.lower().startswith("file:")
        return location.name if is_absolute else text
    # A query may hold a secret, yet another query may be another file.
    query = text.partition("?")[2]
    return http.shown(text) + (f"?{sha256(query.encode())[:12]}" if query else "")
