"""Get `.proto` text back from the descriptors that are compiled into a plugin."""

import re

from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import Edition, FileDescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

_LAST_FIELD = 2**29 - 1


def embedded(data):
    """XLA's file descriptors in `data`, the `protodesc_cold` section of a plugin, by name."""
    found = {}
    for match in re.finditer(rb"(?s)\n(.)(xla/[\w/]+\.proto)\x12", data):
        if match[1][0] == len(match[2]):
            message = data[match.start() : _end_of_message(data, match.start())]
            found[match[2].decode()] = FileDescriptorProto.FromString(message)
    return found


def _end_of_message(data, position):
    # The compiler ends each descriptor with a NUL, which is no field's tag.
    while data[position]:
        tag, position = _varint(data, position)
        value, position = _varint(data, position)
        position += value if tag & 7 == 2 else 0
    return position


def _varint(data, position):
    value = shift = 0
    while data[position] & 0x80:
        value |= (data[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
    return value | data[position] << shift, position + 1


def render(file):
    """The text of a proto3 or edition file: its meaning, with none of its comments."""
    edition = Edition.Name(file.edition).removeprefix("EDITION_") if file.edition else None
    blocks = [
        [f'edition = "{edition}";' if edition else f'syntax = "{file.syntax}";'],
        [f"package {file.package};"],
        [f'import "{name}";' for name in file.dependency],
        [f"option {option};" for option in _options(file.options)],
        *(_enum(enum, edition) for enum in file.enum_type),
        *(_message(message, edition) for message in file.message_type),
    ]
    return ("\n\n".join("\n".join(block) for block in blocks if block) + "\n").encode()


def _options(options, prefix=""):
    for field, value in options.ListFields():
        if field.message_type:
            yield from _options(value, f"{prefix}{field.name}.")
        else:
            text = text_format.MessageToString(type(options)(**{field.name: value}))
            yield prefix + text.strip().replace(":", " =", 1)


def _numbered(item):
    options = ", ".join(_options(item.options))
    return f"{item.name} = {item.number}{f' [{options}]' if options else ''};"


def _block(title, item, lines):
    options = [f"option {option};" for option in _options(item.options)]
    return [f"{title} {item.name} {{", *(f"  {line}" for line in [*options, *lines]), "}"]


def _reserved(item, edition, past_end):
    for span in item.reserved_range:
        last = span.end - past_end
        upper = "max" if last >= _LAST_FIELD else last
        yield f"reserved {span.start}{f' to {upper}' if last > span.start else ''};"
    for name in item.reserved_name:
        yield f"reserved {name};" if edition else f'reserved "{name}";'


def _enum(enum, edition):
    return _block("enum", enum, [*map(_numbered, enum.value), *_reserved(enum, edition, 0)])


def _message(message, edition):
    maps = {nested.name: nested for nested in message.nested_type if nested.options.map_entry}
    lines = [line for enum in message.enum_type for line in _enum(enum, edition)]
    for nested in message.nested_type:
        lines += [] if nested.name in maps else _message(nested, edition)
    for field in message.field:
        members = [other for other in message.field if _oneof(other) == _oneof(field)]
        if _oneof(field) is None:
            lines.append(_field(field, maps))
        elif field == members[0]:
            oneof = message.oneof_decl[field.oneof_index]
            lines += _block("oneof", oneof, [_field(member, maps) for member in members])
    return _block("message", message, [*lines, *_reserved(message, edition, 1)])


def _oneof(field):
    return (
        field.oneof_index if field.HasField("oneof_index") and not field.proto3_optional else None
    )


def _field(field, maps):
    if entry := maps.get(field.type_name.rpartition(".")[2]):
        return f"map<{', '.join(map(_type, entry.field))}> {_numbered(field)}"
    repeated = field.label == Field.LABEL_REPEATED
    label = "repeated " if repeated else "optional " if field.proto3_optional else ""
    return f"{label}{_type(field)} {_numbered(field)}"


def _type(field):
    return field.type_name or Field.Type.Name(field.type).removeprefix("TYPE_").lower()
