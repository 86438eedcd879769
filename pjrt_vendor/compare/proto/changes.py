"""Pair the elements of two schemas: fields and enum values by number, all else by full name."""

import posixpath
import re
from collections.abc import Iterator

from pjrt_vendor.compare.change import Change, Kind, Spelling
from pjrt_vendor.compare.files import paths_of
from pjrt_vendor.compare.proto import rules
from pjrt_vendor.compare.proto.rules import Finding, Schema
from pjrt_vendor.parsers.proto.descriptors import Element, elements, parse_set

_NUMBERED = ("field", "enum value")


def compare_sets(before: bytes, after: bytes) -> list[Change]:
    """Both are serialized FileDescriptorSets."""
    old, new = _schema(before), _schema(after)
    changes = [*_declarations(old, new), *_files(old, new)]
    return sorted(changes, key=lambda change: (change.name, change.kind))


def _schema(data: bytes) -> Schema:
    schema = Schema()
    for file in parse_set(data).values():
        for element in elements(file):
            if element.what == "file":
                schema.files[element.name] = element
            elif element.parent and element.what in _NUMBERED:
                numbers = schema.members.setdefault(element.parent.name, {})
                numbers.setdefault(element.proto.number, []).append(element)
            elif element.what != "oneof":
                schema.named[element.name] = element
                if file.name.startswith("google/protobuf/"):
                    schema.well_known.add(element.name)
    return schema


def _files(old: Schema, new: Schema) -> Iterator[Change]:
    for name in old.files.keys() & new.files.keys():
        if findings := list(rules.file_changed(old.files[name], new.files[name])):
            yield _change("changed", old.files[name], findings)


def _declarations(old: Schema, new: Schema) -> Iterator[Change]:
    for name in old.named | new.named:
        was, now = old.named.get(name), new.named.get(name)
        if name in old.well_known or name in new.well_known:
            continue
        if was and now and was.what == now.what:
            # A change to a map's key or value shows as a change to the map.
            if now.is_map_entry or (was.proto, was.features) == (now.proto, now.features):
                continue
            if findings := list(rules.changed(was, now, old, new)):
                yield _change("changed", was, findings)
            yield from _members(now, old, new)
            continue
        if was:
            yield from _removed(was, old, new)
        if now:
            yield from _added(now, new)


def _removed(element: Element, old: Schema, new: Schema) -> Iterator[Change]:
    """One break stands for the fields, values or methods that go with the element."""
    if element.what == "method" and element.name.rpartition(".")[0] not in new.named:
        return
    # Code can use an enum's values and never name the enum.
    members = old.members[element.name].values() if element.what == "enum" else ()
    values = [alias for aliases in members for alias in aliases]
    yield _change("removed", element, [Finding(_origin(element), rules.SOURCE)], *values)


def _added(element: Element, new: Schema) -> Iterator[Change]:
    yield _change("added", element, [Finding(_origin(element))])
    for member, *_ in new.members.get(element.name, {}).values():
        yield _change("added", member, [Finding(rules.describe(member, new))])


def _origin(element: Element) -> str:
    return "made by protoc for a map" if element.is_map_entry else ""


def _members(parent: Element, old: Schema, new: Schema) -> Iterator[Change]:
    """The fields of a message or the values of an enum. Aliases share a number."""
    before, after = old.members.get(parent.name, {}), new.members.get(parent.name, {})
    for number in before | after:
        was, now = before.get(number, []), after.get(number, [])
        if not was:
            yield _change("added", now[0], [rules.member_added(now[0], new)])
        elif not now:
            yield _change("removed", was[0], [rules.member_removed(was, parent, old)], *was[1:])
        elif parent.what == "enum":
            if findings := list(rules.value_changed(was, now)):
                yield _change("changed", was[0], findings, *was[1:])
        elif findings := list(rules.changed(was[0], now[0], old, new)):
            yield _change("changed", was[0], findings)


def _change(kind: Kind, element: Element, findings: list[Finding], *also: Element) -> Change:
    """`also` are further elements by whose names a project may use this one."""
    broken = {grade for finding in findings for grade in finding.breaks}
    words = {word: each for each in (element, *also) for word in _words(each) if broken}
    telling = [word for word, each in words.items() if _is_telling(word, each)]
    return Change(
        area="proto",
        kind=kind,
        name=element.name,
        breaks=tuple(grade for grade in rules.ALL if grade in broken),
        detail="; ".join(finding.detail for finding in findings),
        what="file option" if element.what == "file" else element.what,
        identifiers=tuple(telling),
        spellings=(
            *(s for w in words if w not in telling for s in _in_context(w, words[w])),
            *(s for each in (element, *also) if broken for s in _rust_variant(each)),
        ),
    )


def _words(element: Element) -> list[str]:
    """List the name as generated C++, Python, Go, Java and Rust have it."""
    if element.what == "file" or element.parent is None:
        return list(paths_of(element.name))
    name, parent = element.proto.name, element.parent
    if element.what == "field":
        # A letter after a digit is a capital too, and Go keeps a `_` before a digit.
        go = re.sub(r"(?:^|_|(?<=\d))([a-z])", lambda match: match[1].upper(), name)
        java = go.replace("_", "")
        return [
            name,
            *(f"{verb}_{name.lower()}" for verb in ("set", "has", "clear", "mutable", "add")),
            f"{name.lower()}_size",
            element.proto.json_name,
            *(go, f"Get{go}"),
            *(verb + java for verb in ("get", "set", "has", "clear", "add", "addAll", "put")),
            *(f"get{java}{noun}" for noun in ("List", "Count", "Map", "Builder")),
        ]
    # C++ and Go join nested names with `_`. Go names a nested enum's values after the message.
    scopes = [parent, parent.parent] if element.what == "enum value" else [parent]
    return [name, *(f"{_joined(s)}_{name}" for s in scopes if s and s.what != "file")]


def _rust_variant(element: Element) -> Iterator[Spelling]:
    """prost writes `KIND_NOT_SET` as `Kind::NotSet`."""
    if element.what == "enum value" and element.parent:
        enum, name = element.parent.proto.name, element.proto.name
        variant = "".join(map(str.capitalize, name.split("_")))
        yield Spelling(re.sub(rf"^{enum}(?=[A-Z])", "", variant), "scope", (enum,))


def _is_telling(word: str, element: Element) -> bool:
    """Whether the word can hardly mean anything else: it has three parts, or its parent's name."""
    if element.what == "file":
        return True
    name = element.proto.name
    is_joined = element.what != "field" and word != name
    return is_joined or len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)) > 2


def _in_context(word: str, element: Element) -> Iterator[Spelling]:
    scopes, is_value = [], element.what == "enum value"
    while element.parent:
        element = element.parent
        scopes.append(element)
    *types, file = scopes
    if types:
        names = [name for each in types[:2] for name in (each.proto.name, _joined(each))]
        # A chain of accessors, such as `debug_options().x()`, may never name the type.
        snake = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", types[0].proto.name).lower()
        names += [snake] if "_" in snake else []
        yield Spelling(word, "member", tuple(dict.fromkeys(names)))
    # The values of an enum are its siblings too.
    if len(types) > is_value:
        return
    stem = posixpath.basename(file.name).removesuffix(".proto")
    package = file.proto.package.rpartition(".")[2]
    modules = (package, stem, f"{stem}_pb2", f"{stem}_go_proto")
    yield Spelling(word, "scope", tuple(filter(None, modules)))


def _joined(element: Element) -> str:
    if element.parent and element.parent.what != "file":
        return f"{_joined(element.parent)}_{element.proto.name}"
    return str(element.proto.name)
