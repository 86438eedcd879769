"""Prepare a probe with bindings and compile options from the project's own pin."""

import functools
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pjrt_vendor.bindings.ctypes import render_headers
from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.diagnose.probe.process import Probe
from pjrt_vendor.diagnose.target import Target
from pjrt_vendor.parsers.proto.protoc import descriptor_set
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


def prepare_probe(project: Project | None, target: Target, timeout: float) -> Probe:
    """A probe of the plugin. It has no bindings if no header is found."""
    probe = Probe(target.path, target.variables, timeout, is_gpu=target.is_gpu)
    if (header := _header(project, target.path)) is None:
        return probe
    protos = vendored_files(project, ".proto") if project else {}
    return replace(probe, bindings=_bindings(header), options=_options(tuple(protos.items())))


def _header(project: Project | None, library: Path) -> bytes | None:
    if project and (vendored := vendored_files(project, f"/{HEADER}")):
        return next(iter(vendored.values()))
    nearby = (library.parent / folder / HEADER for folder in _BESIDE)
    return next((path.read_bytes() for path in nearby if path.is_file()), None)


def vendored_files(project: Project, ending: str | tuple[str, ...]) -> dict[str, bytes]:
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
@functools.lru_cache(maxsize=4)
def _bindings(header: bytes) -> str:
    return render_headers({HEADER: header})


@functools.lru_cache(maxsize=4)
def _options(protos: tuple[tuple[str, bytes], ...]) -> bytes:
    roots = [path for path, _ in protos if PurePosixPath(path).name == "compile_options.proto"]
    if not roots:
        return _ENCODED_OPTIONS
    from google.protobuf import descriptor_pb2, message_factory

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
