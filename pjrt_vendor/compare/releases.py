"""What changes for the plugins between two releases."""

from collections.abc import Collection, Iterator

from pjrt_vendor.compare.change import Break, Change
from pjrt_vendor.cuda.gpu import driver_floor
from pjrt_vendor.releases.release import Release

_LIBRARY_NAMES = {"cudnn": "cuDNN", "nccl": "NCCL", "nvshmem": "NVSHMEM"}


def compare_cuda(old: Release, new: Release) -> list[Change]:
    """The CUDA version, its libraries, the driver floor and the GPUs."""
    return [*_cuda_versions(old, new), *_capabilities(old, new)]


def compare_builds(old: Release, new: Release, skip: Collection[str] = ()) -> list[Change]:
    """The platforms of each backend but those in `skip`, and the commits that they come from."""
    changes = [
        Change("backend", "changed", backend, detail=detail, what="backend")
        for backend in sorted({*old.backend_commits, *new.backend_commits} - set(skip))
        if (detail := _other_commit(backend, old, new))
    ]
    if old.platforms is None or new.platforms is None:
        return changes
    before, after = (
        {f"{backend} {name}" for backend in built.keys() - set(skip) for name in built[backend]}
        for built in (old.platforms, new.platforms)
    )
    for name in sorted(before - after):
        lost = Change("platform", "removed", name, ("platform",), "no longer built", "plugin")
        changes.append(lost)
    return changes + [Change("platform", "added", n, what="plugin") for n in sorted(after - before)]


def _cuda_versions(old: Release, new: Release) -> Iterator[Change]:
    versions = {"CUDA": (old.cuda, new.cuda)} | {
        name: (old.cuda_libraries.get(key), new.cuda_libraries.get(key))
        for key, name in _LIBRARY_NAMES.items()
    }
    for name, (before, after) in versions.items():
        if before != after:
            # A new major version is a new soname.
            breaks = before and after and before.split(".")[0] != after.split(".")[0]
            detail = f"{before or 'unknown'} to {after or 'unknown'}"
            yield Change("cuda", "changed", name, ("gpu",) if breaks else (), detail, "version")
    before, after = driver_floor(old.cuda or ""), driver_floor(new.cuda or "")
    if before and after and before != after:
        grades: tuple[Break, ...] = ("gpu",) if int(after) > int(before) else ()
        yield Change("cuda", "changed", "driver floor", grades, f"{before} to {after}", "version")


def _capabilities(old: Release, new: Release) -> Iterator[Change]:
    if not old.compute_capabilities or not new.compute_capabilities:
        return
    what = "compute capability"
    for capability in old.compute_capabilities:
        if not new.supports_gpu(capability):
            yield Change("gpu", "removed", capability, ("gpu",), "no longer runs", what)
    for capability in new.compute_capabilities:
        if capability not in old.compute_capabilities:
            yield Change("gpu", "added", capability, what=what)


def _other_commit(backend: str, old: Release, new: Release) -> str:
    before, after = old.backend_commits.get(backend), new.backend_commits.get(backend)
    if after and (before, old.commit) != (after, new.commit):
        return f"has own commit {after[:7]}"
    if before and not after and backend in (new.platforms or {}):
        return "is back on the release's commit"
    return ""
