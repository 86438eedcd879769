"""ZML's releases: the tags of zml/pjrt-artifacts, whose build files say what each holds."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pjrt_vendor.core.errors import UsageError
from pjrt_vendor.core.platforms import parse_platform
from pjrt_vendor.cuda.gpu import CUDA_LIBRARIES, capability_key, parse_capability
from pjrt_vendor.project.config.source import CHANNELS
from pjrt_vendor.project.values import version_of
from pjrt_vendor.releases.release import Release

# Every place that each fact has been kept in, the newest first.
_WORKFLOWS = (".github/workflows/_build.yaml", ".github/workflows/build.yaml")
_COMMIT_FILES = ("openxla/commits.env", *_WORKFLOWS, "third_party/openxla/xla.bzl")
_CUDA_FILES = (
    "openxla/bazelrc/upstream/.bazelrc",
    "openxla/bazelrc/cuda.bazelrc",
    "third_party/openxla/cuda.bazelrc",
)

_COMMIT = re.compile(
    r"(?m)^\s*(?:export\s+)?(?:(\w+)_|OPEN)?XLA_COMMIT\s*[:=][^#\n]*?\b([0-9a-f]{40})\b"
)
# Lines for other configs, such as `cuda_clang`, do not describe what ships.
_CUDA_SETTING = re.compile(
    r"""(?m)^\s*(?:build|common)(?::cuda)?\s+--repo_env[=\s]+HERMETIC_(\w+)=["']?([^"'\s]+)"""
)


class Zml:
    files: tuple[str, ...] = (*_COMMIT_FILES, *_CUDA_FILES)

    def channel_of(self, tag: str) -> str | None:
        prefix = "numbered" if version_of(tag) else tag.split("-")[0]
        return prefix if prefix in CHANNELS else None

    def newest_first(self, dates: Mapping[str, str]) -> list[str]:
        """Numbered tags go by version and dated ones by the date in their name."""
        versions = {tag: version for tag in dates if (version := version_of(tag))}
        times, latest = {}, ""
        for tag in sorted(versions, key=lambda tag: ([*map(int, versions[tag].split("."))], tag)):
            times[tag] = latest = max(latest, dates[tag][:19].replace(":", "-"))
        times |= {tag: tag.partition("-")[2] for tag in sorted(dates) if tag not in versions}
        return sorted(times, key=times.__getitem__)[::-1]

    def read_commit(self, files: Mapping[str, str]) -> str | None:
        return _commits(files).get("")

    def read_release(self, tag: str, files: Mapping[str, str]) -> Release:
        commits = _commits(files)
        settings = (_CUDA_SETTING.findall(files.get(name, "")) for name in _CUDA_FILES)
        cuda = dict(next(filter(None, settings), []))
        return Release(
            tag=tag,
            commit=commits.get(""),
            platforms=next(filter(None, (_platforms(files.get(n)) for n in _WORKFLOWS)), None),
            unlisted_backends=("metal",),
            backend_commits={name: own for name, own in commits.items() if own != commits[""]},
            cuda=_version(cuda.get("CUDA_VERSION")),
            cuda_libraries={
                library: version
                for library in CUDA_LIBRARIES
                if (version := _version(cuda.get(f"{library.upper()}_VERSION")))
            },
            compute_capabilities=_capabilities(cuda.get("CUDA_COMPUTE_CAPABILITIES", "")),
        )

    def asset_name(self, backend: str, platform: str) -> str:
        if backend == "metal":
            return f"pjrt-metal_{platform.replace('darwin', 'macos')}.tar.zst"
        return f"pjrt-{backend}_{platform}.tar.gz"


def _commits(files: Mapping[str, str]) -> dict[str, str]:
    """The XLA commit under the key `""`, and any backend's own under its name."""
    for name in _COMMIT_FILES:
        commits = {fork.lower(): commit for fork, commit in _COMMIT.findall(files.get(name, ""))}
        if "" in commits:
            return commits
    return {}


def _version(text: str | None) -> str | None:
    return text if text and re.fullmatch(r"\d+(\.\d+)*", text) else None


def _capabilities(text: str) -> tuple[str, ...] | None:
    try:
        return tuple(sorted(set(map(parse_capability, text.split(","))), key=capability_key))
    except UsageError:
        return None


def _platforms(workflow: str | None) -> dict[str, tuple[str, ...]] | None:
    if not workflow:
        return None
    import yaml

    built: dict[str, set[str]] = {}
    try:
        document = yaml.load(workflow, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        for row in _matrix_rows(document):
            built.setdefault(str(row["target"]), set()).add(parse_platform(str(row["platform"])))
    except (yaml.YAMLError, UsageError):
        return None
    return {backend: tuple(sorted(built[backend])) for backend in sorted(built)}


def _matrix_rows(node: object, in_matrix: bool = False) -> Iterator[dict[str, Any]]:
    if isinstance(node, list):
        for item in node:
            yield from _matrix_rows(item, in_matrix)
    elif isinstance(node, dict):
        if in_matrix and {"target", "platform"} <= node.keys():
            yield node
        for key, value in node.items():
            if key != "exclude":
                yield from _matrix_rows(value, in_matrix or key == "matrix")
