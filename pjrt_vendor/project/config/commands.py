"""`[[validate]]`: the user's own commands that judge a pin."""

from dataclasses import dataclass

from pjrt_vendor.project.toml import Table


@dataclass(frozen=True)
class Validate:
    command: tuple[str, ...]


def read_validate(table: Table) -> Validate:
    table.allow("command")
    return Validate(table.some_strings("command"))
