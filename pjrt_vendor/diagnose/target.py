"""The plugin that a user means by a name or a path."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pjrt_vendor.artifacts.fetch import fetch_plugin, find_plugin, unknown_plugin
from pjrt_vendor.artifacts.locking import has_locked_cuda, known_platforms
from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.platforms import host_platform
from pjrt_vendor.core.session import Session
from pjrt_vendor.project.project import Project

_BACKEND_IN_NAME = re.compile("cuda|rocm|metal|oneapi|xpu|tpu|cpu")
_GIVE_A_PATH = "Give the path of a plugin's library, or add a plugin to a project's config."


@dataclass(frozen=True)
class Target:
    #: The name in the config, or the library's file name.
    name: str
    path: Path
    #: For a path, a guess from the file's name.
    backend: str | None
    #: The version that it was built against, where the lock says.
    cudnn: str | None = None


def find_target(
    project: Project | None,
    plugin: str | os.PathLike[str],
    session: Session,
    *,
    any_platform: bool = False,
) -> Target:
    """The plugin to examine, fetched if need be. `any_platform` allows another machine's."""
    if project and isinstance(plugin, str) and (settings := find_plugin(project, plugin)):
        platforms = known_platforms(project, settings) if any_platform else []
        platform = platforms[0] if platforms and host_platform() not in platforms else None
        fetched = fetch_plugin(project, settings.name, session, platform)
        is_known = has_locked_cuda(project, settings.source_for(fetched.platform))
        cudnn = project.lock.cuda.get("cudnn") if is_known else None
        return Target(settings.name, fetched.path, settings.backend, cudnn)
    path = session.folder / Path(plugin).expanduser()
    if not path.is_file():
        if project and str(plugin) == path.name:
            raise unknown_plugin(project, path.name, ", and no file has that name")
        problem = f"{plugin} is not a file" + ("" if project else ", and there is no project here")
        raise UsageError(problem, hint=_GIVE_A_PATH, code="unknown-plugin")
    backend = _BACKEND_IN_NAME.search(path.name.lower())
    return Target(path.name, path, backend[0] if backend else None)


def default_plugins(project: Project | None, *, any_platform: bool = False) -> list[str]:
    """The plugins that the config has for this machine. There is at least one."""
    names = [
        name
        for name, plugin in (project.config.plugins if project else {}).items()
        if any_platform or not plugin.platforms or host_platform() in plugin.platforms
    ]
    if not names:
        raise UsageError(
            f"{project.config_name} has no plugin for {host_platform()}"
            if project
            else "no plugin is named, and there is no project here",
            hint=_GIVE_A_PATH,
            code="unknown-plugin",
        )
    return names
