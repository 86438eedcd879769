"""The order of releases, of which some have a version and the others only a date."""

from collections.abc import Mapping

from pjrt_vendor.project.tags import version_key, version_of


def by_version_or_time(times: Mapping[str, str]) -> list[str]:
    """The tags, newest first. `times` must sort as text, and place the tags with no version."""
    placed, latest = {}, ""
    for tag in sorted(filter(version_of, times), key=version_key):
        # A fix to an old version may be tagged late, and still comes before the next version.
        placed[tag] = latest = max(latest, times[tag])
    placed |= {tag: times[tag] for tag in sorted(times) if tag not in placed}
    return sorted(placed, key=placed.__getitem__)[::-1]
