"""Read how a CUDA plugin was built from the `HERMETIC_` settings of a .bazelrc."""

import re
from collections.abc import Mapping
from dataclasses import replace

from pjrt_vendor.cuda.gpu import CUDA_LIBRARIES, capability_key
from pjrt_vendor.releases.release import Release

_SETTING = re.compile(
    r"(?m)^\s*(?:build|common)(?::([\w-]+))?\s+--repo_env[=\s]+"
    r"""["']?HERMETIC_(\w+)=("[^"\n]*"|[^"\s]+)"""
)
_TARGET = re.compile(r"(sm_|compute_)?(\d{1,2})\.?(\d[af]?)", re.ASCII)


def read_settings(bazelrc: str) -> dict[str, dict[str, str]]:
    """The settings of each `--config`. Those that hold for every config are under `""`."""
    configs: dict[str, dict[str, str]] = {}
    for config, name, value in _SETTING.findall(bazelrc):
        configs.setdefault(config, {})[name] = value.strip("\"'")
    return configs


def with_cuda(release: Release, configs: Mapping[str, dict[str, str]], config: str) -> Release:
    """`release`, with the CUDA facts of a build with that `--config`."""
    settings = configs.get("", {}) | configs.get(config, {})
    versions = {
        name: version
        for name in ("cuda", *CUDA_LIBRARIES)
        if re.fullmatch(
            r"[0-9]+(\.[0-9]+)*", version := settings.get(f"{name.upper()}_VERSION", "")
        )
    }
    capabilities, ptx = _targets(settings.get("CUDA_COMPUTE_CAPABILITIES", ""))
    return replace(
        release,
        cuda=versions.pop("cuda", None),
        cuda_libraries=versions,
        compute_capabilities=capabilities,
        ptx=ptx,
    )


def _targets(text: str) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    """The compute capabilities that get machine code, and those of them that get PTX too."""
    prefixes: list[tuple[str | None, str]] = []
    for word in text.lower().split(","):
        if not (match := _TARGET.fullmatch(word.strip())):
            return None, ()
        prefixes.append((match[1], f"{int(match[2])}.{match[3]}"))
    targets = sorted({target for _, target in prefixes}, key=lambda t: (capability_key(t), t))
    if any(prefix for prefix, _ in prefixes):
        return tuple(targets), tuple(target for prefix, target in prefixes if prefix == "compute_")
    # Given plain numbers, XLA's build sorts them as text, so that 9.0 comes after 12.0.
    return tuple(targets), (max(targets),)
