"""Tell XLA's C headers from its C++ ones, without the cost of importing a parser."""

import re
from collections.abc import Mapping


def c_headers(files: Mapping[str, bytes]) -> list[str]:
    return sorted(
        path
        for path, data in files.items()
        if path.endswith(("c_api.h", "_extension.h"))
        or (b'extern "C" {' in data and not re.search(rb"(?m)^namespace\b", data))
    )
