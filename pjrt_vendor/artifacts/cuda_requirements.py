"""`cuda-requirements`: the CUDA libraries that the locked plugin was built against."""

from packaging.version import InvalidVersion, Version

from pjrt_vendor.artifacts.locking import has_locked_cuda
from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.cuda.requirements import pip_requirements
from pjrt_vendor.project.lock import LOCK_NAME
from pjrt_vendor.project.project import Project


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
    try:
        # A line of a requirements file can also be an option for pip, so only versions get in.
        parsed = {name: Version(text) for name, text in versions.items()}
    except InvalidVersion as error:
        hint = f"Restore it with `git checkout -- {LOCK_NAME}`."
        raise UsageError(f"{LOCK_NAME}, under [cuda]: {error}", hint=hint, code="lock") from None
    return pip_requirements(parsed, session)
