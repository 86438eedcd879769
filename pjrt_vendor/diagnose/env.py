"""The environment variables that point a framework at a plugin."""

import os

from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.session import Session
from pjrt_vendor.diagnose.doctor.toolchain import check_metal
from pjrt_vendor.diagnose.host.nvidia import jax_sees_gpu
from pjrt_vendor.diagnose.host.pythons import package_folders
from pjrt_vendor.diagnose.probe.process import Probe
from pjrt_vendor.diagnose.probe.program import Version, run_program
from pjrt_vendor.diagnose.target import Target, find_target, only_plugin
from pjrt_vendor.project.project import Project

#: From this version on, `PJRT_ExecuteOptions` is larger than the 80 bytes that torch_xla 2.9 sends.
_TOO_NEW_FOR_TORCH_XLA = Version(0, 76)
_LOAD_TIMEOUT = 30


def framework_variables(
    project: Project | None, framework: str, plugin: str | None, session: Session
) -> dict[str, str]:
    """What to set for `framework` to use the plugin. Warns of a set-up that is known to fail."""
    target = find_target(project, plugin or only_plugin(project), session)
    backend = "cuda" if target.binary.uses_cuda else target.backend or "plugin"
    variables = FRAMEWORKS[framework](target, backend, session) | target.variables
    if (metal := check_metal(target)) and metal.status != "ok":
        session.warn(f"{metal.detail}. {metal.hint}")
    return variables


def _jax(target: Target, backend: str, session: Session) -> dict[str, str]:
    if "," in str(target.path) or os.pathsep in str(target.path):
        raise UsageError(
            f"JAX cannot take a path with `,` or `{os.pathsep}` in it: {target.path}",
            hint="Move the plugin, or set PJRT_VENDOR_CACHE to another folder.",
        )
    # JAX loads its installed plugins first, and a second one of the same name is fatal.
    installed = (path.name for top in package_folders("jax_plugins") for path in top.iterdir())
    name = f"vendored_{backend}" if any(backend in module for module in installed) else backend
    if name == "cuda" and not jax_sees_gpu():
        session.warn(
            "JAX sees no NVIDIA GPU here, so it will skip this plugin and use the CPU, without a "
            "word. Run `pjrt-vendor doctor` on the plugin to learn why."
        )
    elif name == "vendored_cuda":
        session.warn(
            "JAX has a CUDA plugin of its own installed, so this one is named vendored_cuda. `jit` "
            'works, but `jax.devices("gpu")` and `jax.export` fail. For those, use a Python '
            "environment without JAX's jax-cuda packages."
        )
    return {
        "PJRT_NAMES_AND_LIBRARY_PATHS": f"{name}{os.pathsep}{target.path}",
        # Callbacks need a platform named cpu.
        "JAX_PLATFORMS": ",".join(dict.fromkeys([name, "cpu"])),
    }


def _torch_xla(target: Target, backend: str, session: Session) -> dict[str, str]:
    version = run_program(Probe(target.path, target.variables, _LOAD_TIMEOUT)).version
    if version is None or version >= _TOO_NEW_FOR_TORCH_XLA:
        this = (
            f"This one has {version}" if version else "This one does not load here to tell its own"
        )
        session.warn(
            "torch_xla 2.9 and older send an 80-byte PJRT_ExecuteOptions, and a plugin built from "
            f"XLA at API {_TOO_NEW_FOR_TORCH_XLA} or later refuses to run anything with that. "
            f"{this}. Use an older plugin, or a torch_xla built on as new an XLA."
        )
    path = str(target.path)
    if backend in ("xpu", "tpu"):
        return {"PJRT_DEVICE": backend.upper(), f"{backend.upper()}_LIBRARY_PATH": path}
    session.note("with PJRT_DEVICE=LIBRARY, torch_xla.launch raises KeyError: use one process")
    # PJRT_DEVICE=CPU would select the built-in client.
    return {"PJRT_DEVICE": "LIBRARY", "PJRT_LIBRARY_PATH": path, "PJRT_DYNAMIC_PLUGINS": "1"}


def _r_xla(target: Target, backend: str, session: Session) -> dict[str, str]:
    if backend not in ("cpu", "cuda", "metal"):
        raise UsageError(
            f"r-xla takes only cpu, cuda and metal plugins, and {target.name} is not known as one",
            hint="If it is one, set `backend` in its table in the config.",
        )
    return {"PJRT_PLATFORM": backend, f"PJRT_PLUGIN_PATH_{backend.upper()}": str(target.path)}


FRAMEWORKS = {"jax": _jax, "torch-xla": _torch_xla, "r-xla": _r_xla}
