"""What is known of one release."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from pjrt_vendor.cuda.gpu import runs_on

#: Gives the text of a file at an XLA commit, or "" if it cannot be read.
XlaReader = Callable[[str, str], str]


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
    #: Ascending, like `("7.5", "8.0", "12.0a")`.
    compute_capabilities: tuple[str, ...] | None = None
    #: Those of them that have PTX too, which the driver compiles for later GPUs.
    ptx: tuple[str, ...] = ()
    #: The release as each of its CUDA wheels has it, by the wheel's name.
    wheels: Mapping[str, "Release"] = field(default_factory=dict)
    #: XLA's files that were patched before the build.
    patched_files: tuple[str, ...] = ()

    def as_wheel(self, name: str | None) -> "Release":
        """The release with the CUDA facts of one of its wheels, which may be unknown."""
        if name is None:
            return self
        return replace(self.wheels.get(name) or Release(self.tag, self.commit), wheels=self.wheels)

    def has_plugin(self, backend: str, platform: str | None = None) -> bool | None:
        if self.platforms is None or backend in set(self.unlisted_backends) - self.platforms.keys():
            return None
        return backend in self.platforms and platform in (None, *self.platforms[backend])

    def supports_gpu(self, capability: str) -> bool | None:
        if not self.compute_capabilities:
            return None
        return runs_on(capability, self.compute_capabilities, self.ptx)
