"""Platform names: `os-arch`, in ZML's spelling."""

import re
import sys

from pjrt_vendor.core.errors import UsageError

_SYSTEMS = {
    "linux": "linux",
    "darwin": "darwin",
    "macos": "darwin",
    "macosx": "darwin",
    "osx": "darwin",
    "mac": "darwin",
    "windows": "windows",
    "win": "windows",
    "win32": "windows",
}
_ARCHITECTURES = {
    "amd64": "amd64",
    "x86_64": "amd64",
    "x86-64": "amd64",
    "x64": "amd64",
    "arm64": "arm64",
    "aarch64": "arm64",
}


def parse_platform(name: str) -> str:
    """The usual spelling of a platform: `macOS_AArch64` is `darwin-arm64`."""
    system, *rest = re.split(r"[-_/]", name.strip().lower(), maxsplit=1)
    if system not in _SYSTEMS or not rest or rest[0] not in _ARCHITECTURES:
        raise UsageError(
            f"{name!r} is not a platform",
            hint="Write linux, darwin or windows, a dash, then amd64 or arm64: linux-amd64.",
        )
    return f"{_SYSTEMS[system]}-{_ARCHITECTURES[rest[0]]}"


def host_platform() -> str:
    """The platform of this Python, which is not the machine's under Rosetta."""
    import platform

    machine = platform.machine().lower()
    return f"{_SYSTEMS.get(sys.platform, sys.platform)}-{_ARCHITECTURES.get(machine, machine)}"
