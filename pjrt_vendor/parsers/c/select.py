"""Tell XLA's C headers from its C++ ones, without the cost of importing a parser."""

import re
from collections.abc import Mapping

_NAMESPACE = re.compile(rb"\nnamespace\b")


def c_headers(files: Mapping[str, bytes]) -> list[str]:
    """Pick the headers that declare a C interface."""
    return sorted(
        path
        for path, data in files.items()
        if (path.endswith(("c_api.h", "_extension.h")) and not is_cpp(data))
        or (b'extern "C" {' in data and not _NAMESPACE.search(data))
    )


def is_cpp(data: bytes) -> bool:
    """Whether a header has only C++ to offer."""
    return bool(_NAMESPACE.search(b"\n" + data)) and b'extern "C" {' not in data
