"""The checks that compare a plugin's file with this machine, before any loading."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pjrt_vendor.diagnose.binary import Binary
from pjrt_vendor.diagnose.binary.facts import version_key
from pjrt_vendor.diagnose.doctor.check import Check
from pjrt_vendor.diagnose.host import nvidia
from pjrt_vendor.diagnose.host.libraries import SEARCH_PATH, Trace, trace
from pjrt_vendor.diagnose.host.system import System

_ENV = "`pjrt-vendor env`"
_REQUIREMENTS = "`pjrt-vendor cuda-requirements` has the versions for ZML's plugin."
_OLDER_BUILD = "Use a newer system or container image, or an older release of the plugin."
#: How the names of a vendor's libraries begin, and where to get them.
_SOURCES = {
    ("libcuda.", "libnvidia-"): "Install NVIDIA's driver; in a container, pass the GPU in.",
    ("libsycl", "libmkl", "libccl"): "Install Intel's oneAPI runtime and source its setvars.sh.",
    ("libze_", "libOpenCL"): "Install the GPU's driver, with its Level Zero and OpenCL loaders.",
    ("libamd", "libhip", "libhsa", "libroc", "librccl", "libMIOpen"): "Install AMD's ROCm.",
}


def check_machine(
    library: Path, binary: Binary, system: System, variables: Mapping[str, str], cudnn: str | None
) -> Iterator[Check]:
    """Check the platform, system and libraries. `cudnn` is the version it was built against."""
    platform = _platform(binary, system)
    yield platform
    if platform.status == "fail":
        return
    late = nvidia.opened_late(binary.cuda, cudnn) if binary.cuda else []
    traced = trace(library, system, variables, late)
    yield _system(binary, system, traced)
    if traced is None:
        yield Check("libraries", "skip", "left to the loader on this system")
        return
    yield _libraries(binary, traced, late, SEARCH_PATH in variables)
    if late and (chosen := traced.found.get(late[-1])):
        plain = trace(library, system, {}, late) or traced
        yield _cudnn(binary, chosen, plain.found.get(late[-1], chosen), cudnn)


def _platform(binary: Binary, system: System) -> Check:
    built_for = ", ".join(binary.platforms)
    if system.rosetta and "darwin-amd64" not in binary.platforms:
        detail = f"built for {built_for}, but this Python is an Intel build under Rosetta"
        return Check("platform", "fail", detail, "Install and use an arm64 Python.")
    if system.platform not in binary.platforms:
        detail = f"built for {built_for}, and this machine is {system.platform}"
        return Check("platform", "fail", detail, f"Get the plugin for {system.platform}.")
    if system.rosetta:
        detail = "darwin-amd64 under Rosetta, where XLA's AVX instructions may crash"
        return Check("platform", "warn", detail, "Use an arm64 Python and plugin.")
    return Check("platform", "ok", system.platform)


def _system(binary: Binary, system: System, traced: Trace | None) -> Check:
    if binary.glibc and system.is_musl:
        detail = f"needs glibc {binary.glibc}, and this system has musl"
        return Check("system", "fail", detail, "Use a system or image with glibc, such as Debian.")
    if system.macos and version_key(binary.macos or "") > (*version_key(system.macos), 0):
        detail = f"needs macOS {binary.macos}, and this is {system.macos}"
        return Check("system", "fail", detail, "Update macOS, or use an older plugin.")
    if binary.glibc and (traced is None or traced.error):
        return Check("system", "skip", f"needs glibc {binary.glibc}; the loader gave no answer")
    if traced and (too_old := traced.too_old):
        lines = [
            f"needs {old.needed}, and {old.library} has {old.newest or 'none'}" for old in too_old
        ]
        is_libc = any(old.needed.startswith("GLIBC_") for old in too_old)
        newer = f"Install a newer {too_old[0].library.name}, and put it first on {SEARCH_PATH}."
        return Check("system", "fail", "\n".join(lines), _OLDER_BUILD if is_libc else newer)
    floors = {"glibc ": binary.glibc, "GLIBCXX_": binary.glibcxx, "macOS ": binary.macos}
    needs = " and ".join(label + version for label, version in floors.items() if version)
    return Check("system", "ok", f"new enough for {needs}" if needs else "no version is required")


def _libraries(binary: Binary, traced: Trace, late: Sequence[str], needs_env: bool) -> Check:
    if traced.error:
        return Check("libraries", "fail", traced.error, "Replace or remove the file that is named.")
    absent = [name for name in late if name not in traced.found and name not in traced.missing]
    if traced.missing:
        names = [*traced.missing, *absent]
        return Check("libraries", "fail", f"missing {', '.join(names)}", _advice(names, binary))
    if absent:
        # These names are inferred, so the run itself has the last word.
        detail = f"missing {', '.join(absent)}, which XLA opens at first use"
        return Check("libraries", "warn", detail, _advice(absent, binary))
    with_help = f", with the {SEARCH_PATH} that {_ENV} sets" if needs_env else ""
    return Check("libraries", "ok", f"all found{with_help}")


def _advice(names: Sequence[str], binary: Binary) -> str:
    steps, wheels = [], []
    for name in names:
        if wheel := nvidia.wheel_for(name, binary.cuda):
            wheels.append(wheel)
        else:
            known = (step for starts, step in _SOURCES.items() if name.startswith(starts))
            steps.append(next(known, f"Install what is missing, or add it to {SEARCH_PATH}."))
    if wheels:
        steps.append(f"Run `pip install {' '.join(dict.fromkeys(wheels))}`. {_REQUIREMENTS}")
    return " ".join(dict.fromkeys(steps))


def _cudnn(binary: Binary, chosen: Path, without_env: Path, built_against: str | None) -> Check:
    """Check cuDNN's version: XLA refuses one whose minor version is below that of its build."""
    version = nvidia.cudnn_version(chosen)
    if version is None:
        return Check("cudnn", "warn", f"{chosen} does not load", _advice(["libcudnn"], binary))
    package = nvidia.wheel_for("libcudnn", binary.cuda)
    wanted = version_key(built_against or version)[:2]
    if built_against and version_key(version) < wanted:
        detail = f"{chosen} is {version}, and the plugin was built against {built_against}"
        hint = f'Run `pip install "{package}>={built_against}"`. {_REQUIREMENTS}'
        return Check("cudnn", "fail", detail, hint)
    other = nvidia.cudnn_version(without_env) if without_env != chosen else None
    if other and version_key(other) < wanted:
        detail = f"{without_env} is {other}, and hides {version} in {chosen.parent}"
        return Check("cudnn", "warn", detail, f"Use {_ENV}, which puts {package}'s copy first.")
    return Check("cudnn", "ok", f"{version}, at {chosen}")
