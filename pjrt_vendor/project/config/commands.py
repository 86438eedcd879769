"""`[[validate]]` and `[[test]]`: the user's own commands that judge a pin."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pjrt_vendor.core.placeholders import names_in
from pjrt_vendor.project.toml import Table


@dataclass(frozen=True)
class Validate:
    command: tuple[str, ...]
    #: It changes no file, so it stays out of the lock's hash.
    timeout: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Test:
    command: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: int | None = None

    @property
    def words(self) -> tuple[str, ...]:
        """All of its text that may hold values."""
        return (*self.command, *self.env.values())


def plugins_under_test(tests: Iterable[Test]) -> list[str]:
    """The plugins to fetch for the tests: those that they name with `{plugins.NAME.path}`."""
    names = names_in(word for test in tests for word in test.words)
    return [match[1] for name in names if (match := re.fullmatch(r"plugins\.(.+)\.path", name))]


def read_validate(table: Table) -> Validate:
    table.allow("command", "timeout")
    return Validate(table.some_strings("command"), read_timeout(table))


def read_test(table: Table) -> Test:
    table.allow("command", "env", "timeout")
    env = table.string_map("env")
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise table.error(
                "env",
                f"cannot set the variable {name!r}",
                "A variable needs a name without `=`, and cannot hold a NUL character.",
            )
    return Test(table.some_strings("command"), env, read_timeout(table))


def read_timeout(table: Table) -> int | None:
    """The seconds that a command may take, if the table says."""
    seconds = table.optional("timeout", int)
    if seconds is not None and seconds < 1:
        raise table.error("timeout", f"must be at least 1 second, not {seconds}")
    return seconds
