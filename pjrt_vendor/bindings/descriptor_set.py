"""One FileDescriptorSet, for tools that load schemas at run time."""

from pathlib import PurePosixPath

from pjrt_vendor.bindings.job import Generated, Inputs
from pjrt_vendor.core.session import Session
from pjrt_vendor.parsers.proto.protoc import COMPILER, descriptor_set
from pjrt_vendor.project.config.bindings import Bindings


def generate(settings: Bindings, inputs: Inputs, session: Session) -> Generated:
    into = PurePosixPath(settings.into)
    path = into if into.suffix else into / "descriptors.binpb"
    return Generated({str(path): descriptor_set(inputs.protos)}, COMPILER)
