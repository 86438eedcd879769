"""What a comparison finds: changes, the ways in which code names them, and gaps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Area = Literal["cuda", "gpu", "platform", "backend", "api", "ffi", "proto", "file"]
Kind = Literal["added", "removed", "changed"]
Break = Literal["source", "abi", "wire", "json", "platform", "gpu", "toolchain", "plugin"]


@dataclass(frozen=True)
class Spelling:
    """A word that stands for a changed name only in some places."""

    word: str
    #: As a `member` of one of `owners`; in the `scope` of one, such as a namespace; in the
    #: `definition` of a struct; in a `reference`, which is any other place; or `anywhere`.
    place: Literal["member", "scope", "definition", "reference", "anywhere"]
    owners: tuple[str, ...] = ()
    #: Set when only reading the field breaks, or only assigning to it.
    access: Literal["read", "write"] | None = None
    #: Set when only calls with these numbers of arguments break.
    arities: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Change:
    area: Area
    kind: Kind
    name: str
    breaks: tuple[Break, ...] = ()
    detail: str = ""
    #: What the name is, for summing up: `function`, `struct`, `field`, `enum value`, `version`.
    what: str = ""
    #: The words and paths that mean this name wherever code has them.
    identifiers: tuple[str, ...] = ()
    spellings: tuple[Spelling, ...] = ()
    #: A struct's old and new size, by unit: `functions` for a table, and `bytes`.
    growth: Mapping[str, tuple[int, int]] = field(default_factory=dict, compare=False)
    #: For a change to how a release builds its plugins: which backend, and which platform.
    backend: str = ""
    platform: str = ""
    #: Whether it concerns the project. None outside a project, and until that is decided.
    affects: bool | None = None


@dataclass(frozen=True)
class Gap:
    """Something that was not compared."""

    #: `headers`, `protos`, `files`, `changelog`, `plugins`, `cuda` or `uses`.
    area: str
    reason: str


@dataclass
class Differences:
    changes: list[Change] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)

    def add(self, other: "Differences") -> None:
        self.changes += other.changes
        self.gaps += other.gaps
