"""What changes in XLA's C interfaces between two sets of headers."""

from collections.abc import Mapping

from pjrt_vendor.compare.change import Change
from pjrt_vendor.parsers.c.select import c_headers


def compare_headers(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> list[Change]:
    """Both map upstream's paths to content. Headers that are C++ are passed over."""
    old_roots, new_roots = c_headers(old), c_headers(new)
    if [old[path] for path in old_roots] == [new[path] for path in new_roots]:
        return []
    from pjrt_vendor.compare.c.names import Comparison
    from pjrt_vendor.parsers.c.header import Header

    before = Header({path: old[path] for path in old_roots}, old_roots)
    after = Header({path: new[path] for path in new_roots}, new_roots)
    return Comparison(before, after).changes()
