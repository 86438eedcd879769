"""The stand-in holds what the other tests take it to hold."""

import re
import subprocess
import sys

import pytest
from elftools.elf.elffile import ELFFile
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from pjrt_vendor.core.paths import write_tree
from tests.support import descriptors
from tests.support.standin import EDITION_PROTO, HEADER_ROOTS


def compiled(protos, folder):
    write_tree(folder, protos)
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "-oset.pb", *protos]
    subprocess.run(command, cwd=folder, check=True)
    return FileDescriptorSet.FromString((folder / "set.pb").read_bytes()).file


@pytest.mark.parametrize("name", ["old", "current", "newer"])
def test_each_version_compiles(standin, tool, tmp_path, name):
    version = getattr(standin, name)
    minor = re.search(rb"#define PJRT_API_MINOR (\d+)", version.headers[HEADER_ROOTS[0]])[1]
    assert f"0.{int(minor)}" == version.api_version
    assert len(compiled(version.protos, tmp_path)) == 11
    assert version.protos[EDITION_PROTO].startswith(b'edition = "2023";')
    write_tree(tmp_path, version.headers)
    compiler = [tool("g++"), "-std=c++17", "-fsyntax-only", "-fpermissive", "-w", "-I.", "-xc++"]
    subprocess.run([*compiler, *HEADER_ROOTS], cwd=tmp_path, check=True)


def test_rendered_protos_compile_to_the_plugins_own_descriptors(standin, tmp_path):
    with standin.plugin.open("rb") as file:
        embedded = descriptors.embedded(ELFFile(file).get_section_by_name("protodesc_cold").data())
    for file in compiled(standin.current.protos, tmp_path):
        assert comparable(file) == comparable(embedded[file.name]), file.name


def comparable(file):
    """Without JSON names, which plugins leave out, and whatever the order of nested types."""
    messages = list(file.message_type)
    for message in messages:
        message.nested_type.sort(key=lambda nested: nested.name)
        messages += message.nested_type
        for field in message.field:
            field.ClearField("json_name")
    return file
