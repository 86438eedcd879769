"""NVIDIA's rules for which code runs on which GPU and driver."""

import re
from collections.abc import Iterable

from pjrt_vendor.core.errors import UsageError

#: The libraries whose versions a release states apart from CUDA's own.
CUDA_LIBRARIES = ("cudnn", "nccl", "nvshmem")
#: It comes with the driver and is in no wheel.
DRIVER_SONAME = "libcuda.so.1"
#: The compute capabilities of NVIDIA's Tegra boards.
JETSONS = frozenset({"5.3", "6.2", "7.2", "8.7", "10.1", "11.0"})
_DRIVER_FLOORS = {"11": "450", "12": "525", "13": "580"}


def parse_capability(text: str) -> str:
    """The usual spelling of a compute capability: `sm_61` is `6.1`."""
    match = re.fullmatch(r"(?:sm_|compute_)?(\d{1,2})\.?(\d)", text.strip().lower())
    if not match:
        raise UsageError(
            f"{text!r} is not a compute capability",
            hint="Write it like 6.1; `nvidia-smi --query-gpu=compute_cap --format=csv` prints it.",
        )
    return f"{int(match[1])}.{match[2]}"


def capability_key(capability: str) -> tuple[int, int]:
    """A sort key for `7.5`, `10.0` and targets with a suffix, such as `9.0a`."""
    major, minor = capability.rstrip("af").split(".")
    return int(major), int(minor)


def runs_on(capability: str, cubins: Iterable[str], ptx: Iterable[str]) -> bool:
    """Whether a binary that holds these targets has code for a GPU of `capability`."""
    gpu = capability_key(capability)

    def fits(target: str, *, any_later_major: bool) -> bool:
        built = capability_key(target)
        # A Jetson shares neither cubins nor family PTX with any other GPU.
        is_apart = not any_later_major and JETSONS.intersection((capability, target.rstrip("af")))
        if target.endswith("a") or is_apart:
            return built == gpu
        return built <= gpu and (built[0] == gpu[0] or any_later_major)

    return any(fits(target, any_later_major=False) for target in cubins) or any(
        fits(target, any_later_major=not target.endswith("f")) for target in ptx
    )


def driver_floor(cuda: str) -> str | None:
    """The oldest driver that runs this CUDA version, if it is known."""
    return _DRIVER_FLOORS.get(cuda.split(".")[0])
