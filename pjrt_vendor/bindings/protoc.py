"""Run the user's own protoc, and its plugins, on the new protos."""

from pjrt_vendor.bindings.command import run_generator, title_for
from pjrt_vendor.bindings.job import Generated, Inputs
from pjrt_vendor.core.errors import FindingError
from pjrt_vendor.core.process import run_command
from pjrt_vendor.core.session import Session
from pjrt_vendor.core.settings import Bindings
from pjrt_vendor.core.text import fill
from pjrt_vendor.parsers.protoc import missing_import


def generate(settings: Bindings, inputs: Inputs, session: Session) -> Generated:
    names = sorted(inputs.protos)
    command = [
        *(settings.protoc, "-I{protos}", *settings.args),
        *(fill(word, {"file": name}) for name in names for word in settings.per_file_args),
        *(f"{{protos}}/{name}" for name in names),
    ]
    try:
        files = run_generator(command, settings.into, inputs, session)
    except FindingError as error:
        raise missing_import(error.message) or _with_advice(error) from None
    title = title_for(settings.into)
    status, version = run_command([settings.protoc, "--version"], inputs.root, title=title)
    return Generated(files, "protoc" if status else version.strip().split("\n")[-1])


def _with_advice(error: FindingError) -> FindingError:
    advice = {
        "edition": 'If this protoc predates editions, set `syntax = "proto3"` in [protos].',
        "program not found": "Install that plugin on PATH, or add --plugin=PATH to `args`.",
        "google/protobuf/": "If protoc lacks its well-known types, add -I with their folder to "
        "`args`. Debian has them in libprotobuf-dev.",
    }
    for sign, hint in advice.items():
        if sign in error.message:
            error.hint = hint
            break
    return error
