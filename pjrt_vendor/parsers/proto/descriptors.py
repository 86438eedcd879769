"""Compiled protos as a flat list of elements, each with the features in force at it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor_pb2 import FeatureSet, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

#: For each sort of element, the lists in its descriptor and the sort that each holds.
_CHILDREN = {
    "file": {
        "message_type": "message",
        "enum_type": "enum",
        "service": "service",
        "extension": "extension",
    },
    "message": {
        "field": "field",
        "oneof_decl": "oneof",
        "nested_type": "message",
        "enum_type": "enum",
        "extension": "extension",
    },
    "enum": {"value": "enum value"},
    "service": {"method": "method"},
}
_PROTO3 = FeatureSet(
    field_presence=FeatureSet.IMPLICIT,
    enum_type=FeatureSet.OPEN,
    repeated_field_encoding=FeatureSet.PACKED,
    utf8_validation=FeatureSet.VERIFY,
    message_encoding=FeatureSet.LENGTH_PREFIXED,
    json_format=FeatureSet.ALLOW,
)
_PROTO2 = FeatureSet(
    field_presence=FeatureSet.EXPLICIT,
    enum_type=FeatureSet.CLOSED,
    repeated_field_encoding=FeatureSet.EXPANDED,
    utf8_validation=FeatureSet.NONE,
    message_encoding=FeatureSet.LENGTH_PREFIXED,
    json_format=FeatureSet.LEGACY_BEST_EFFORT,
)


@dataclass(slots=True)
class Element:
    #: `file`, or a sort in `_CHILDREN`.
    what: str
    #: Fully qualified. An enum value is named below its enum, and a file by its path.
    name: str
    proto: Any
    features: FeatureSet
    #: Its place in the file, as SourceCodeInfo gives places.
    path: tuple[int, ...] = ()
    parent: "Element | None" = None

    @property
    def is_map_entry(self) -> bool:
        return self.what == "message" and bool(self.proto.options.map_entry)

    @property
    def in_map_entry(self) -> bool:
        return self.parent is not None and self.parent.is_map_entry


def parse_set(data: bytes) -> dict[str, FileDescriptorProto]:
    return {file.name: file for file in FileDescriptorSet.FromString(data).file}


def elements(file: FileDescriptorProto) -> Iterator[Element]:
    """The file and all that it declares, each element before those inside it."""
    features = _PROTO3 if file.syntax in ("proto3", "editions") else _PROTO2
    if file.syntax == "editions":
        features = _merged(features, FeatureSet(field_presence=FeatureSet.EXPLICIT))
    top = Element("file", file.name, file, _merged(features, file.options.features))
    return _walk(top, file.package)


def oneof_name(field: Element) -> str | None:
    """The oneof that the field was written in, and not the one that `optional` makes."""
    if field.parent and field.proto.HasField("oneof_index") and not field.proto.proto3_optional:
        return str(field.parent.proto.oneof_decl[field.proto.oneof_index].name)
    return None


def cardinality(field: Element, types: Mapping[str, Element]) -> str:
    """`map`, `repeated`, `required`, or, by its presence, `explicit` or `implicit`."""
    proto, presence = field.proto, field.features.field_presence
    if proto.label == Field.LABEL_REPEATED:
        return "map" if map_entry(field, types) else "repeated"
    if proto.label == Field.LABEL_REQUIRED or presence == FeatureSet.LEGACY_REQUIRED:
        return "required"
    is_explicit = always_has_presence(field) or presence == FeatureSet.EXPLICIT
    return "explicit" if is_explicit else "implicit"


def always_has_presence(field: Element) -> bool:
    """Whatever its features say, and in proto3 without `optional`."""
    proto = field.proto
    return bool(proto.type == Field.TYPE_MESSAGE or proto.HasField("oneof_index") or proto.extendee)


def map_entry(field: Element, types: Mapping[str, Element]) -> Element | None:
    named = types.get(field.proto.type_name[1:])
    return named if named and named.is_map_entry else None


def is_delimited(field: Element, types: Mapping[str, Element]) -> bool:
    """Whether the field is encoded as a group, which a map never is."""
    return bool(field.proto.type == Field.TYPE_GROUP) or (
        field.proto.type == Field.TYPE_MESSAGE
        and field.features.message_encoding == FeatureSet.DELIMITED
        and not (field.in_map_entry or map_entry(field, types))
    )


def _walk(element: Element, scope: str) -> Iterator[Element]:
    yield element
    for key, what in _CHILDREN.get(element.what, {}).items():
        number = element.proto.DESCRIPTOR.fields_by_name[key].number
        for index, proto in enumerate(getattr(element.proto, key)):
            name = f"{scope}.{proto.name}" if scope else proto.name
            features = element.features
            if proto.HasField("options"):
                features = _merged(features, proto.options.features)
            path = (*element.path, number, index)
            yield from _walk(Element(what, name, proto, features, path, element), name)


def _merged(inherited: FeatureSet, own: FeatureSet) -> FeatureSet:
    return FeatureSet.FromString(inherited.SerializeToString() + own.SerializeToString())
