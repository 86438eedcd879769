"""The checks that compare the code in a plugin with an NVIDIA GPU and its driver."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pjrt_vendor.cuda.gpu import DRIVER_SONAME, driver_floor, runs_on
from pjrt_vendor.diagnose.binary import Binary
from pjrt_vendor.diagnose.binary.facts import version_key
from pjrt_vendor.diagnose.doctor.check import Check
from pjrt_vendor.diagnose.host.libraries import trace
from pjrt_vendor.diagnose.host.nvidia import Gpus, installed_gpus
from pjrt_vendor.diagnose.host.system import this_system


def check_gpus(binary: Binary, gpus: Gpus) -> Iterator[Check]:
    if gpus.capabilities:
        yield _code(binary, gpus.capabilities)
    if gpus.driver:
        yield _driver(binary.cuda, gpus.driver)


def check_own_gpus(binary: Binary, library: Path) -> Iterator[Check]:
    if (gpus := installed_gpus()).capabilities:
        yield from check_gpus(binary, gpus)
    elif (
        traced := trace(library, this_system(), {}, [DRIVER_SONAME])
    ) and DRIVER_SONAME in traced.found:
        yield Check("gpu", "skip", "a driver is installed, but nvidia-smi names no GPU")
    else:
        yield Check(
            "gpu",
            "fail",
            "no NVIDIA driver is installed, and nvidia-smi names no GPU",
            "Install the driver; in a container, pass the GPU in. To ask about another "
            "machine, give --compute-capability and --driver.",
        )


def _code(binary: Binary, capabilities: Sequence[str]) -> Check:
    cubins, ptx, _ = binary.gpu
    if not (cubins or ptx):
        return Check("gpu", "skip", "the file holds no cubin or PTX to judge by")
    held = f"it has cubins for {', '.join(cubins) or 'none'}; PTX for {', '.join(ptx) or 'none'}"
    unserved = [gpu for gpu in capabilities if not runs_on(gpu, cubins, ptx)]
    if not unserved:
        compiled = all(runs_on(gpu, cubins, ()) for gpu in capabilities)
        how = "" if compiled else ", once the driver has compiled its PTX"
        return Check("gpu", "ok", f"runs on compute capability {', '.join(capabilities)}{how}")
    detail = f"no code for compute capability {', '.join(unserved)}: {held}"
    if len(unserved) < len(capabilities):
        return Check("gpu", "warn", detail, "Hide that GPU with CUDA_VISIBLE_DEVICES.")
    search = f"`pjrt-vendor releases --compute-capability {unserved[0]}`"
    return Check("gpu", "fail", detail, f"Use another build: {search} lists those that fit.")


def _driver(cuda: str | None, driver: str) -> Check:
    if not (floor := driver_floor(cuda) if cuda else None):
        return Check("driver", "skip", "the oldest driver for this plugin's CUDA is not known")
    needs = f"CUDA {cuda} needs {floor} or newer"
    if version_key(driver) >= version_key(floor):
        return Check("driver", "ok", f"{driver}; {needs}")
    hint = "Update the driver, or use a plugin built with an older CUDA."
    return Check("driver", "fail", f"{driver} is too old: {needs}", hint)
