"""The CUDA libraries that the locked plugin was built against, as pip requirements."""

from pjrt_vendor.artifacts.locking import has_locked_cuda
from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.cuda import toolkit as cuda_toolkit
from pjrt_vendor.cuda.gpu import CUDA_LIBRARIES
from pjrt_vendor.project.lock import LOCK_NAME
from pjrt_vendor.project.project import Project

#: What XLA loads, and then what it compiles with: ptxas and libdevice. Not every CUDA has all.
_TOOLKIT_PARTS = (
    *("cudart", "cublas", "cufft", "cupti", "cusolver", "cusparse", "nvjitlink", "nvrtc"),
    *("nvcc", "nvvm", "crt"),
)


def cuda_requirements(project: Project, session: Session) -> list[str]:
    if project.config.needs_pin:
        project.pinned_commit()
    versions = project.lock.cuda
    fits = [has_locked_cuda(project, source) for source in project.config.cuda_sources]
    if "cuda" not in versions or (fits and not any(fits)):
        raise UsageError(
            f"{LOCK_NAME} has no CUDA version for the cuda plugin",
            hint="Only a ZML release states one: put [plugins.cuda] in the config, and run "
            "`pjrt-vendor sync`. For another maker's plugin, `pjrt-vendor doctor` names the "
            "packages that are missing.",
            code="no-cuda",
        )
    toolkit = cuda_toolkit.requirements(versions["cuda"], session)
    lines = [toolkit[part] for part in _TOOLKIT_PARTS if part in toolkit]
    major = versions["cuda"].split(".")[0]
    for library in CUDA_LIBRARIES:
        name = f"nvidia-{library}-cu{major}"
        if version := versions.get(library):
            lines.append(f"{name}=={_checked(version, library)}.*")
        elif library != "nvshmem":  # A build that names no NVSHMEM is from before XLA used it.
            session.note(f"the release does not state its version of {name}, so any will be taken")
            lines.append(name)
    return sorted(lines)


def _checked(version: str, library: str) -> str:
    """A line of a requirements file can also be an option for pip, so nothing else gets in."""
    if not all(part.isascii() and part.isdecimal() for part in version.split(".")):
        raise UsageError(
            f"{LOCK_NAME} has {version!r} as the version of {library}",
            hint=f"Restore it with `git checkout -- {LOCK_NAME}`.",
            code="lock",
        )
    return version
