"""NVIDIA's GPUs, driver and libraries."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pjrt_vendor.diagnose.host.pythons import package_folders
from pjrt_vendor.diagnose.host.system import output_of

#: Each library's wheel, by how the library's name begins after `lib`.
_WHEELS = {
    **{name: name for name in ("cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse")},
    **{name: name for name in ("nccl", "nvjitlink", "nvshmem")},
    **{name: f"cuda-{name}" for name in ("cupti", "nvrtc")},
    "cudart": "cuda-runtime",
}
#: CUDA 13 dropped the `-cu13` from the names of the toolkit's wheels. These are not part of it.
_ALWAYS_SUFFIXED = ("cudnn", "nccl", "nvshmem")
_PRINT_CUDNN = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cudnnGetVersion())"


class Gpus(NamedTuple):
    capabilities: tuple[str, ...] = ()
    driver: str | None = None


def installed_gpus() -> Gpus:
    query = "--query-gpu=compute_cap,driver_version"
    output = output_of("nvidia-smi", query, "--format=csv,noheader") or ""
    rows = re.findall(r"(?m)^\s*([0-9]+\.[0-9])\s*,\s*([0-9][0-9.]*)", output)
    return Gpus(tuple(dict(rows)), rows[0][1] if rows else None)


def opened_late(cuda: str, cudnn: str | None) -> list[str]:
    """What XLA cannot work without, but may open at first use and not list as needed."""
    cudnn_major = (cudnn or "9").split(".")[0]
    return [f"libcudart.so.{cuda}", f"libcublas.so.{cuda}", f"libcudnn.so.{cudnn_major}"]


def wheel_for(library: str, cuda: str | None) -> str | None:
    """The package that provides a library of NVIDIA's."""
    stem = library.lower().removeprefix("lib")
    name = next((wheel for start, wheel in _WHEELS.items() if stem.startswith(start)), None)
    if not (name and cuda):
        return None
    is_suffixed = int(cuda) < 13 or name in _ALWAYS_SUFFIXED
    return f"nvidia-{name}-cu{cuda}" if is_suffixed else f"nvidia-{name}"


def cudnn_version(library: Path) -> str | None:
    number = output_of(sys.executable, "-I", "-S", "-c", _PRINT_CUDNN, str(library)) or ""
    if not number.isdecimal():
        return None
    # 9.8.0 is 90800, but 8.9.7 is 8907.
    major, rest = divmod(int(number), 10000 if int(number) >= 90000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def wheel_folders() -> list[Path]:
    """`nvidia/cudnn`, `nvidia/cu13` and so on, wherever pip has installed them."""
    return [wheel for top in package_folders("nvidia") for wheel in sorted(top.iterdir())]


def library_folders(wheels: Sequence[Path]) -> list[Path]:
    patterns = ("bin/*.dll", "bin/*/*.dll") if sys.platform == "win32" else ("lib/*.so*",)
    libraries = (path for wheel in wheels for pattern in patterns for path in wheel.glob(pattern))
    return list(dict.fromkeys(path.parent for path in libraries))


def compiler_variables(
    wheels: Sequence[Path], cuda: str | None, environ: Mapping[str, str]
) -> dict[str, str]:
    """Tell XLA where ptxas and libdevice are, unless the user has."""
    flags = environ.get("XLA_FLAGS", "")
    name = f"cu{cuda}" if cuda and int(cuda) >= 13 else "cuda_nvcc"
    for wheel in wheels:
        if wheel.name == name and (wheel / "nvvm").is_dir() and "cuda_data_dir" not in flags:
            return {"XLA_FLAGS": f"{flags} --xla_gpu_cuda_data_dir='{wheel}'".strip()}
    return {}
