"""The CUDA libraries that an XLA plugin loads, as pip requirements."""

from collections.abc import Mapping

from packaging.version import Version

from pjrt_vendor.core.session import Session
from pjrt_vendor.cuda import toolkit
from pjrt_vendor.cuda.gpu import CUDA_LIBRARIES

#: What XLA loads, and then what it compiles with: ptxas and libdevice. Not every CUDA has all.
_TOOLKIT_PARTS = (
    *("cudart", "cublas", "cufft", "cupti", "cusolver", "cusparse", "nvjitlink", "nvrtc"),
    *("nvcc", "nvvm", "crt"),
)


def pip_requirements(versions: Mapping[str, Version], session: Session) -> list[str]:
    """The lines for a build with these versions of `cuda` and of `CUDA_LIBRARIES`."""
    parts = toolkit.requirements(str(versions["cuda"]), session)
    lines = [parts[part] for part in _TOOLKIT_PARTS if part in parts]
    for library in CUDA_LIBRARIES:
        name = f"nvidia-{library}-cu{versions['cuda'].major}"
        if library in versions:
            lines.append(f"{name}=={versions[library].base_version}.*")
        elif library != "nvshmem":  # A build that names no NVSHMEM is from before XLA used it.
            session.note(f"the release does not state its version of {name}, so any will be taken")
            lines.append(name)
    return sorted(lines)
