"""`[[bindings]]`: the code that is generated from the vendored files."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from pjrt_vendor.core.errors import did_you_mean
from pjrt_vendor.project.config.commands import read_timeout
from pjrt_vendor.project.toml import Table


class _Kind(NamedTuple):
    #: The generator's inputs whose change calls for generating again.
    reads: tuple[str, ...]
    required_keys: tuple[str, ...] = ()
    optional_keys: tuple[str, ...] = ()


KINDS = {
    "python": _Kind(("protos",), (), ("package",)),
    "descriptor-set": _Kind(("protos",)),
    "protoc": _Kind(("protos",), ("args",), ("per_file_args", "protoc", "timeout")),
    "ctypes": _Kind(("headers",)),
    "cuda": _Kind(("cuda",), ("symbols",), ("version",)),
    "command": _Kind(("headers", "protos"), ("command",), ("timeout",)),
    "functions": _Kind(("headers",), ("line",)),
    "manifest": _Kind(("manifest",)),
}


@dataclass(frozen=True)
class Bindings:
    kind: str
    into: str
    package: str | None = None
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    per_file_args: tuple[str, ...] = ()
    protoc: str = "protoc"
    symbols: tuple[str, ...] = ()
    version: str | None = None
    line: str = ""
    timeout: int | None = field(default=None, compare=False)

    @property
    def templates(self) -> tuple[str, ...]:
        """The texts in which values are filled."""
        return (*self.command, self.protoc, *self.args, *self.per_file_args, self.line)

    @property
    def title(self) -> str:
        return f"[[bindings]] for {self.into}"

    def output_file(self, name: str) -> str:
        """Where a single file goes: `into`, or `name` in it if `into` has no suffix."""
        into = PurePosixPath(self.into)
        return str(into if into.suffix else into / name)


def read_bindings(table: Table, top: Table) -> Bindings:
    table.required("kind", str)
    name = table.choice("kind", KINDS)
    if not name:
        raise table.error("kind", "is empty", did_you_mean("", KINDS))
    kind = KINDS[name]
    table.allow("kind", "into", *kind.required_keys, *kind.optional_keys)
    for key in kind.required_keys:
        if key != "line":
            table.some_strings(key)
        elif "{name}" not in table.required(key, str):
            raise table.error(key, "must have {name} in it", 'For example: "STUB({name});".')
    if kind.reads in (("headers",), ("protos",)) and kind.reads[0] not in top.values:
        raise table.error("kind", f"is {name}, which needs a [{kind.reads[0]}] table")
    package = table.word("package")
    if package and not all(part.isidentifier() for part in package.split(".")):
        raise table.error("package", f"must be a dotted Python name, not {package!r}")
    return Bindings(
        kind=name,
        into=table.path("into"),
        package=package,
        command=table.strings("command"),
        args=table.strings("args"),
        per_file_args=table.strings("per_file_args"),
        protoc=table.word("protoc") or Bindings.protoc,
        symbols=tuple(symbol.strip() for symbol in table.strings("symbols")),
        version=table.word("version"),
        line=table.optional("line", str) or "",
        timeout=read_timeout(table),
    )
