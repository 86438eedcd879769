"""`releases`: what each release offers."""

from dataclasses import dataclass

from pjrt_vendor.core.session import Session
from pjrt_vendor.project.project import Project
from pjrt_vendor.releases.catalog import open_upstreams
from pjrt_vendor.releases.release import Release


@dataclass(frozen=True)
class Row:
    release: Release
    api_version: str | None
    is_current: bool


def list_releases(
    project: Project,
    session: Session,
    platform: str | None,
    backend: str | None,
    capability: str | None,
) -> list[Row]:
    """Newest first. A filter passes only the releases that are known to fit it."""
    upstream, catalog = open_upstreams(project, session)
    releases = [
        release
        for release in map(catalog.get, catalog.list_tags())
        if _is_built(release, backend or ("cuda" if capability else None), platform)
        and (not capability or release.supports_gpu(capability))
    ]
    with session.progress("reading the API version of each release"):
        versions = upstream.api_versions({each.commit for each in releases if each.commit})
    current = project.lock.release
    return [Row(each, versions.get(each.commit or ""), each.tag == current) for each in releases]


def _is_built(release: Release, backend: str | None, platform: str | None) -> bool:
    return not (backend or platform) or any(
        backend in (None, name) and platform in (None, *platforms)
        for name, platforms in (release.platforms or {}).items()
    )
