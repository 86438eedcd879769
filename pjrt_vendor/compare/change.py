"""One difference between two pins."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Area = Literal["cuda", "gpu", "platform", "backend", "api", "ffi", "proto", "file"]
Kind = Literal["added", "removed", "changed"]
Break = Literal["source", "abi", "wire", "json", "platform", "gpu"]


@dataclass(frozen=True)
class Change:
    area: Area
    kind: Kind
    name: str
    breaks: tuple[Break, ...] = ()
    detail: str = ""
    #: What the name is, for summing up: `function`, `struct`, `field`, `enum value`, `version`.
    what: str = ""
    #: How a project's code spells the name, to find the lines that a break concerns.
    identifiers: tuple[str, ...] = ()
    #: A struct's old and new size, by unit: `functions` for a table, and `bytes`.
    growth: Mapping[str, tuple[int, int]] = field(default_factory=dict, compare=False)
