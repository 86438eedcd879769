"""The values, such as `{release}`, that the config can use in bumps and URLs."""

import re
from collections.abc import Mapping

from pjrt_vendor.cuda.gpu import CUDA_LIBRARIES

VALUE_NAMES = (
    *("commit", "short_commit", "release", "plugin_version", "api_version"),
    *("cuda", "cuda_major", "cuda_major_minor", *CUDA_LIBRARIES),
)


def pin_values(
    commit: str | None, release: str | None, api_version: str | None, cuda: Mapping[str, str]
) -> dict[str, str]:
    """The known values of `VALUE_NAMES`."""
    cuda_parts = cuda.get("cuda", "").split(".")
    values = {
        "commit": commit,
        "short_commit": commit and commit[:7],
        "release": release,
        "plugin_version": release and version_of(release),
        "api_version": api_version,
        "cuda_major": cuda_parts[0],
        "cuda_major_minor": ".".join(cuda_parts[:2]),
        **cuda,
    }
    return {name: value for name, value in values.items() if value}


def version_of(tag: str) -> str | None:
    """`17.0.0` for `v17.0.0`; None for a dated tag."""
    match = re.fullmatch(r"v\.?(\d+(?:\.\d+)*)", tag)
    return match[1] if match else None
