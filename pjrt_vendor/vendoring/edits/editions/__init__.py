"""Rewrite edition protos as proto3, with the same meaning and as few changed lines as can be."""

import re
from collections.abc import Mapping

from pjrt_vendor.core.encoding import BOM

# protoc wants the edition before anything else but comments.
_EDITION = re.compile(rb"(?:\s+|//[^\n]*|/\*.*?\*/)*+edition\b", re.DOTALL)


def to_proto3(files: Mapping[str, bytes], context: Mapping[str, bytes]) -> dict[str, bytes]:
    """All of `files`, the edition ones translated. `context` holds their other imports."""
    names = [name for name in sorted(files) if _EDITION.match(files[name].removeprefix(BOM))]
    if not names:
        return dict(files)

    from pjrt_vendor.parsers.proto.descriptors import parse_set
    from pjrt_vendor.parsers.proto.protoc import descriptor_set
    from pjrt_vendor.vendoring.edits.editions.limits import refuse_inexpressible
    from pjrt_vendor.vendoring.edits.editions.proof import prove_equal
    from pjrt_vendor.vendoring.edits.editions.translate import translate

    sources = {**context, **files}
    flags = ("--retain_options", "--include_source_info")
    before = parse_set(descriptor_set(sources, *flags, roots=names))
    refuse_inexpressible(names, before)
    translated = {name: translate(files[name], before[name]) for name in names}
    title = "the proto3 form of an edition file"
    after = parse_set(descriptor_set(sources | translated, *flags, roots=names, title=title))
    prove_equal(names, before, after)
    return {**files, **translated}
