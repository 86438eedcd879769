"""A C header for calling CUDA through dlopen, made from NVIDIA's own headers."""

from pjrt_vendor import __version__
from pjrt_vendor.bindings.cuda.api import CudaApi
from pjrt_vendor.bindings.cuda.differences import differences
from pjrt_vendor.bindings.cuda.render import render
from pjrt_vendor.bindings.job import Generated, Inputs
from pjrt_vendor.compare.change import Change
from pjrt_vendor.core.errors import ConfigError, did_you_mean
from pjrt_vendor.core.session import Session
from pjrt_vendor.core.settings import Bindings


def generate(settings: Bindings, inputs: Inputs, session: Session) -> Generated:
    version = settings.version or inputs.cuda
    if not version:
        raise ConfigError(
            f"{settings.into} needs a CUDA version, and the pin gives none",
            hint="Add [plugins.cuda] and pin a release, or set `version` under [[bindings]].",
            code="no-cuda",
        )
    api = CudaApi(version, settings.symbols, session)
    if unknown := [symbol for symbol in settings.symbols if not api.matches(symbol)]:
        hint = did_you_mean(unknown[0], [*api.functions, *api.others])
        raise ConfigError(
            f"CUDA {version} has no {', '.join(unknown)}, which `symbols` asks for "
            f"in {settings.into}",
            hint=hint or "Use names from the driver API, the runtime, cuBLAS or cuSOLVER.",
            code="unknown-symbol",
        )
    text = render(api, settings.into)
    return Generated({settings.into: text.encode()}, f"pjrt-vendor {__version__}", api.wheels)


def changes(settings: Bindings, old_cuda: str, new_cuda: str, session: Session) -> list[Change]:
    """What a move from one CUDA version to another does to the configured symbols."""
    if settings.version or old_cuda == new_cuda:
        return []
    old, new = (CudaApi(version, settings.symbols, session) for version in (old_cuda, new_cuda))
    return differences(old, new)
