"""What a generator is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Inputs:
    #: The project's folder. Generators run in it and never write to it.
    root: Path
    #: Upstream path to the new content, after rules and patches.
    headers: Mapping[str, bytes]
    protos: Mapping[str, bytes]
    #: The CUDA version of the pinned cuda plugin, if there is one.
    cuda: str | None = None


@dataclass(frozen=True)
class Generated:
    #: Path in the project to content.
    files: Mapping[str, bytes]
    #: The generator and its version, for the lock.
    generator: str
    #: Further versions for the lock, such as those of the wheels that were read.
    versions: Mapping[str, str] = field(default_factory=dict)
