"""The rules by which each maker of releases tags, describes and names them."""

from collections.abc import Mapping
from typing import Protocol

from pjrt_vendor.project.config.source import Releases
from pjrt_vendor.releases.providers.zml import Zml
from pjrt_vendor.releases.release import Release


class Provider(Protocol):
    """One kind of releases. It only interprets: the catalog does all reading and caching."""

    #: The files of the repository, at a tag, that describe the release.
    files: tuple[str, ...]

    def channel_of(self, tag: str) -> str | None:
        """The channel that a tag belongs to, or None if it is no release."""

    def newest_first(self, dates: Mapping[str, str]) -> list[str]:
        """Put releases in order, given the ISO date of each tag."""

    def read_commit(self, files: Mapping[str, str]) -> str | None:
        """The XLA commit alone, which is quicker to read than the whole release."""

    def read_release(self, tag: str, files: Mapping[str, str]) -> Release:
        """All that the files say of a release."""

    def asset_name(self, backend: str, platform: str) -> str:
        """The file name of a plugin's archive."""


def provider_for(settings: Releases) -> Provider:
    return Zml()
