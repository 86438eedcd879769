"""Ask GitHub and the package indexes about files, each question once."""

from functools import cached_property
from typing import TYPE_CHECKING

from pjrt_vendor.artifacts.sources import Origin, ReleaseOrigin, WheelOrigin
from pjrt_vendor.core.errors import OutsideError
from pjrt_vendor.core.session import Session
from pjrt_vendor.net import github
from pjrt_vendor.project.lock import LockedPlugin

if TYPE_CHECKING:
    from pjrt_vendor.net.wheels import WheelFinder


class Listings:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._assets: dict[str, dict[str, github.Asset]] = {}
        self._api_is_limited = False

    @cached_property
    def wheels(self) -> "WheelFinder":
        from pjrt_vendor.net.wheels import WheelFinder

        return WheelFinder(self.session)

    def entry(self, origin: Origin, platform: str, known: LockedPlugin | None) -> LockedPlugin:
        """The lock entry with the best hash to be had without a download."""
        if known and (known.sha256 or isinstance(origin, WheelOrigin)):
            return known
        if isinstance(origin, WheelOrigin):
            wheel = self.wheels.best(origin.requirement, platform)
            return LockedPlugin(origin.source, wheel.filename, wheel.sha256)
        asset = self.assets(origin).get(origin.asset)
        return LockedPlugin(origin.source, origin.asset, asset.sha256 if asset else None)

    def may_have(self, origin: Origin) -> bool:
        return isinstance(origin, WheelOrigin) or origin.asset in self.assets(origin)

    def assets(self, origin: Origin) -> dict[str, github.Asset]:
        """The assets of the origin's release. Empty when they cannot be listed."""
        if not (isinstance(origin, ReleaseOrigin) and origin.api) or self.session.offline:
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
