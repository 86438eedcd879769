"""What changes in XLA's C interfaces between two sets of headers."""

from collections.abc import Mapping

from pjrt_vendor.compare.change import Change
from pjrt_vendor.parsers.c.select import c_headers


def compare_headers(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> list[Change]:
    """Both map upstream's paths to content. Headers that are C++ are passed over."""
    old, new = ({path: files[path] for path in c_headers(files)} for files in (old, new))
    if list(old.values()) == list(new.values()):
        return []
    from pjrt_vendor.compare.c.names import HeaderComparison

    return HeaderComparison(old, new).changes()
