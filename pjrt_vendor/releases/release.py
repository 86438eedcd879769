"""What is known of one release."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pjrt_vendor.cuda.gpu import runs_on
from pjrt_vendor.project.config.source import CHANNELS
from pjrt_vendor.project.values import version_of


@dataclass(frozen=True)
class Release:
    """None stands for a fact that the release does not state."""

    tag: str
    commit: str | None = None
    #: Backend to the platforms that it was built for.
    platforms: Mapping[str, tuple[str, ...]] | None = None
    #: Backends that may have been built though `platforms` does not name them.
    unlisted_backends: tuple[str, ...] = ()
    #: The backends that were built from another commit than `commit`, and from which.
    backend_commits: Mapping[str, str] = field(default_factory=dict)
    cuda: str | None = None
    #: The versions of `CUDA_LIBRARIES`, where the release names them.
    cuda_libraries: Mapping[str, str] = field(default_factory=dict)
    #: Ascending, like `("7.5", "8.0")`.
    compute_capabilities: tuple[str, ...] | None = None

    def has_plugin(self, backend: str, platform: str | None = None) -> bool | None:
        if self.platforms is None or backend in set(self.unlisted_backends) - self.platforms.keys():
            return None
        return backend in self.platforms and platform in (None, *self.platforms[backend])

    def supports_gpu(self, capability: str) -> bool | None:
        if not self.compute_capabilities:
            return None
        # XLA's build adds PTX for one of the listed targets, so GPUs past the last one work too.
        return runs_on(capability, self.compute_capabilities, self.compute_capabilities[-1:])


def channel_of(tag: str) -> str | None:
    if version_of(tag):
        return "numbered"
    prefix = tag.split("-")[0]
    return prefix if prefix in CHANNELS else None
