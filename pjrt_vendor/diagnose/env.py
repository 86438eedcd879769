"""The environment variables that point a framework at a plugin."""

import os

from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.diagnose.binary import read_plugin
from pjrt_vendor.diagnose.host.libraries import search_variables
from pjrt_vendor.diagnose.host.pythons import package_folders
from pjrt_vendor.diagnose.target import Target, default_plugins, find_target
from pjrt_vendor.project.project import Project


def framework_variables(
    project: Project | None, framework: str, plugin: str | None, session: Session
) -> dict[str, str]:
    names = [plugin] if plugin else default_plugins(project)
    if len(names) > 1:
        raise UsageError("the project has several plugins", hint=f"Name one: {', '.join(names)}.")
    target = find_target(project, names[0], session)
    binary = read_plugin(target.path)
    backend = "cuda" if binary.uses_cuda else target.backend or "plugin"
    return FRAMEWORKS[framework](target, backend) | search_variables(target.path, binary)


def _jax(target: Target, backend: str) -> dict[str, str]:
    if "," in str(target.path) or os.pathsep in str(target.path):
        raise UsageError(
            f"JAX cannot take a path with `,` or `{os.pathsep}` in it: {target.path}",
            hint="Move the plugin, or set PJRT_VENDOR_CACHE to another folder.",
        )
    # JAX loads its installed plugins first, and a second one of the same name is fatal.
    installed = (path.name for top in package_folders("jax_plugins") for path in top.iterdir())
    name = f"vendored_{backend}" if any(backend in module for module in installed) else backend
    return {
        "PJRT_NAMES_AND_LIBRARY_PATHS": f"{name}{os.pathsep}{target.path}",
        # Callbacks need a platform named cpu.
        "JAX_PLATFORMS": ",".join(dict.fromkeys([name, "cpu"])),
    }


def _torch_xla(target: Target, backend: str) -> dict[str, str]:
    path = str(target.path)
    if backend in ("xpu", "tpu"):
        return {"PJRT_DEVICE": backend.upper(), f"{backend.upper()}_LIBRARY_PATH": path}
    # PJRT_DEVICE=CPU would select the built-in client.
    return {"PJRT_DEVICE": "LIBRARY", "PJRT_LIBRARY_PATH": path, "PJRT_DYNAMIC_PLUGINS": "1"}


def _r_xla(target: Target, backend: str) -> dict[str, str]:
    if backend not in ("cpu", "cuda", "metal"):
        raise UsageError(
            f"r-xla takes only cpu, cuda and metal plugins, and {target.name} is not known as one",
            hint="If it is one, set `backend` in its table in the config.",
        )
    return {"PJRT_PLATFORM": backend, f"PJRT_PLUGIN_PATH_{backend.upper()}": str(target.path)}


FRAMEWORKS = {"jax": _jax, "torch-xla": _torch_xla, "r-xla": _r_xla}
