"""Generators. Each kind is a module with `generate(settings, inputs, session) -> Generated`."""

from typing import NamedTuple


class Kind(NamedTuple):
    module: str
    #: The inputs whose change calls for generating again.
    reads: tuple[str, ...]
    required_keys: tuple[str, ...] = ()
    optional_keys: tuple[str, ...] = ()


KINDS = {
    "python": Kind("python", ("protos",), (), ("package",)),
    "descriptor-set": Kind("descriptor_set", ("protos",)),
    "protoc": Kind("protoc", ("protos",), ("args",), ("per_file_args", "protoc")),
    "ctypes": Kind("ctypes", ("headers",)),
    "cuda": Kind("cuda", ("cuda",), ("symbols",), ("version",)),
    "command": Kind("command", ("headers", "protos"), ("command",)),
}
