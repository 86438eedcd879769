"""`[values.NAME]`: values of the user's own, read from upstream's files at the pin."""

import re
from dataclasses import dataclass

from pjrt_vendor.project.toml import Table
from pjrt_vendor.project.values import VALUE_NAMES

#: The names that commands, URLs and the lock give a meaning of their own.
_RESERVED = (
    *("headers", "protos", "out", "file", "stem", "name"),
    *("platform", "os", "arch", "asset", "backend", "source_url"),
)


@dataclass(frozen=True)
class UpstreamValue:
    file: str
    pattern: str


def read_value(name: str, table: Table) -> UpstreamValue:
    table.allow("file", "pattern")
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise table.error("", "must be made of letters, digits and `_`, and not start with a digit")
    if name in (*VALUE_NAMES, *_RESERVED):
        raise table.error("", f"would hide the built-in {{{name}}}", "Give it another name.")
    return UpstreamValue(table.path("file"), read_one_group(table, "the value"))


def read_one_group(table: Table, meaning: str) -> str:
    """The table's `pattern`, whose only group marks `meaning`."""
    pattern = table.pattern("pattern")
    if pattern.groups != 1:
        raise table.error(
            "pattern",
            f"must have one group, not {pattern.groups}",
            f"Put (...) around {meaning}, and write other groups as (?:...).",
        )
    return pattern.pattern
