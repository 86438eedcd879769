"""What the probe needs from a project: bindings and compile options, from its own pin."""

import functools
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from pjrt_vendor.bindings.ctypes import render
from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.diagnose.arrays.array import Array
from pjrt_vendor.diagnose.probe import Job
from pjrt_vendor.project.project import Project

HEADER = "pjrt_c_api.h"
NO_HEADER = f"no {HEADER} is vendored here, and none is beside the plugin"
NO_HEADER_HINT = f'Work in a project that has "xla/pjrt/c/{HEADER}" under [headers].'
_BESIDE = (".", "include", "include/xla/pjrt/c", "../include", "../include/xla/pjrt/c")
_OPTIONS = {
    "executable_build_options": {"device_ordinal": -1, "num_replicas": 1, "num_partitions": 1}
}
#: `_OPTIONS` on the wire, for a project without the protos.
_ENCODED_OPTIONS = bytes.fromhex("1a0f 08ffffffffffffffffff01 2001 2801")


def probe_job(
    project: Project | None, library: Path, program: bytes, arguments: Sequence[Array]
) -> Job | None:
    """Everything that the probe needs to run `program`, or None if there is no header."""
    header = _header(project, library)
    if header is None:
        return None
    protos = _vendored(project, ".proto") if project else {}
    return Job(_bindings(header), _options(tuple(protos.items())), program, arguments)


def _header(project: Project | None, library: Path) -> bytes | None:
    if project and (vendored := _vendored(project, f"/{HEADER}")):
        return next(iter(vendored.values()))
    nearby = (library.parent / folder / HEADER for folder in _BESIDE)
    return next((path.read_bytes() for path in nearby if path.is_file()), None)


def _vendored(project: Project, ending: str) -> dict[str, bytes]:
    """The vendored files with this ending, by upstream's path, patched as they are on disk."""
    files = {}
    for path, file in project.lock.files.items():
        if not file.upstream.endswith(ending):
            continue
        if (content := project.read(path)) is None:
            raise FindingError(f"{path} is missing", hint="Run `pjrt-vendor sync`.", code="drift")
        files[file.upstream] = content
    return files


# A test suite calls `testing.run` many times with the same files.
_bindings = functools.lru_cache(maxsize=4)(render)


@functools.lru_cache(maxsize=4)
def _options(protos: tuple[tuple[str, bytes], ...]) -> bytes:
    roots = [path for path, _ in protos if PurePosixPath(path).name == "compile_options.proto"]
    if not roots:
        return _ENCODED_OPTIONS
    from google.protobuf import descriptor_pb2, message_factory

    from pjrt_vendor.parsers.proto.protoc import descriptor_set

    try:
        compiled = descriptor_set(dict(protos), roots=roots)
    except FindingError as error:
        # An import was excluded on purpose, and the user's build gets it elsewhere.
        if error.code == "missing-import":
            return _ENCODED_OPTIONS
        raise
    messages = message_factory.GetMessages(
        descriptor_pb2.FileDescriptorSet.FromString(compiled).file
    )
    by_name = {name.rpartition(".")[2]: message for name, message in messages.items()}
    try:
        return bytes(by_name["CompileOptionsProto"](**_OPTIONS).SerializeToString())
    except (KeyError, ValueError, TypeError) as error:
        raise FindingError(
            f"the vendored {roots[0]} cannot express the compile options: {error}",
            hint="Check the patches and [[rewrite]] rules for that file.",
            code="bad-proto",
        ) from None
