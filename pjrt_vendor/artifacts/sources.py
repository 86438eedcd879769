"""What the config asks for, for one plugin on one platform, and where that can be had."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from urllib.parse import quote, unquote

from pjrt_vendor.core.errors import ConfigError, UsageError, did_you_mean
from pjrt_vendor.core.hashing import sha256
from pjrt_vendor.core.paths import is_plain
from pjrt_vendor.core.placeholders import fill
from pjrt_vendor.core.session import Session
from pjrt_vendor.net import github, http
from pjrt_vendor.project.config.plugins import PathSource, Plugin, UrlSource, WheelSource
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.providers import provider_for

Location = http.Remote | Path


@dataclass(frozen=True)
class FileOrigin:
    """A file at a URL or a path."""

    #: The lock's `source`. It has no login and no absolute path.
    source: str
    asset: str
    location: Location


@dataclass(frozen=True)
class ReleaseOrigin(FileOrigin):
    release: str
    #: The GitHub API that knows the release.
    api: str | None


@dataclass(frozen=True)
class WheelOrigin:
    """A wheel, whose file name and location only an index knows."""

    source: str
    requirement: str


Origin = FileOrigin | WheelOrigin


def find_origin(project: Project, plugin: Plugin, platform: str) -> Origin:
    system, _, architecture = platform.partition("-")
    values = project.lock.template_values | {"platform": platform, "os": system}
    values["arch"] = architecture
    match source := plugin.source_for(platform):
        case WheelSource(wheel):
            return WheelOrigin(f"wheel {wheel}", wheel)
        case UrlSource(template) | PathSource(template):
            key = "url" if isinstance(source, UrlSource) else "path"
            text = _expand(template, values, f"plugins.{plugin.name}.{key}")
            location = http.locate(text, project.root)
            asset = _file_name(location) or plugin.name
            return FileOrigin(f"{key} {_portable(text, location)}", asset, location)
    release, releases = source.release or project.lock.release, project.releases
    if release is None:
        raise UsageError(
            f"plugin {plugin.name} comes from a release, and the lock pins none",
            hint="Run `pjrt-vendor upgrade --latest`, or give it --release.",
            code="no-lock",
        )
    asset = provider_for(releases).asset_name(plugin.backend, platform)
    values |= {"release": release, "asset": asset}
    url = _expand(releases.download_url, values, "releases.download_url")
    api = releases.api_url or github.api_of(releases.url)
    return ReleaseOrigin(f"release {release}", asset, http.locate(url, project.root), release, api)


def local_file(origin: Origin) -> Path | None:
    location = origin.location if isinstance(origin, FileOrigin) else None
    return location if isinstance(location, Path) and location.is_file() else None


def mirror_path(origin: Origin, asset: str, digest: str) -> str:
    """Where a mirror keeps an archive. Without a release, the hash keeps like names apart."""
    return f"{origin.release if isinstance(origin, ReleaseOrigin) else digest}/{asset}"


def in_mirror(origin: Origin, asset: str, digest: str | None, session: Session) -> Location | None:
    mirror = os.environ.get("PJRT_VENDOR_MIRROR", "").strip()
    if not mirror or local_file(origin):
        return None
    if not digest:
        session.note(f"not using the mirror for {asset}: the lock has no hash to check it by")
        return None
    top, path = http.locate(mirror, session.folder), mirror_path(origin, asset, digest)
    if isinstance(top, Path):
        return top / path
    base, mark, query = top.url.partition("?")
    return http.Remote(f"{base.rstrip('/')}/{quote(path)}{mark}{query}")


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
