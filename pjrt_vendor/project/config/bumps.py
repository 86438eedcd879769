"""`[[bump]]`: values in the user's own files that follow the pin."""

import re
from dataclasses import dataclass

from pjrt_vendor.core.errors import did_you_mean
from pjrt_vendor.project.toml import Table
from pjrt_vendor.project.values import VALUE_NAMES


@dataclass(frozen=True)
class Bump:
    file: str
    pattern: str
    value: str


def read_bump(table: Table) -> Bump:
    table.allow("file", "pattern", "value")
    pattern, value = table.pattern("pattern"), table.required("value", str)
    if pattern.groups != 1:
        raise table.error(
            "pattern",
            f"must have one group, not {pattern.groups}",
            "Put (...) around the text to replace, and write other groups as (?:...).",
        )
    for name in re.findall(r"\{(\w+)\}", value):
        if name not in VALUE_NAMES:
            raise table.error(
                "value", f"has an unknown {{{name}}}", did_you_mean(name, VALUE_NAMES)
            )
    return Bump(table.path("file"), pattern.pattern, value)
