"""`[[bindings]]`: the code that is generated from the vendored files."""

from dataclasses import dataclass

from pjrt_vendor.core.errors import did_you_mean
from pjrt_vendor.project.toml import Table


@dataclass(frozen=True)
class _Kind:
    """The table of vendored files that a kind of bindings needs, and its own keys."""

    needs: str | None = None
    required_keys: tuple[str, ...] = ()
    optional_keys: tuple[str, ...] = ()


KINDS = {
    "python": _Kind("protos", (), ("package",)),
    "descriptor-set": _Kind("protos"),
    "protoc": _Kind("protos", ("args",), ("per_file_args", "protoc")),
    "ctypes": _Kind("headers"),
    "cuda": _Kind(None, ("symbols",), ("version",)),
    "command": _Kind(None, ("command",)),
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


def read_bindings(table: Table, top: Table) -> Bindings:
    table.required("kind", str)
    name = table.choice("kind", KINDS)
    if not name:
        raise table.error("kind", "is empty", did_you_mean("", KINDS))
    kind = KINDS[name]
    table.allow("kind", "into", *kind.required_keys, *kind.optional_keys)
    for key in kind.required_keys:
        table.some_strings(key)
    if kind.needs and kind.needs not in top.values:
        raise table.error("kind", f"is {name}, which needs a [{kind.needs}] table")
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
    )
