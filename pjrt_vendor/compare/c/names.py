"""Match the names of two versions of a C interface, and report each thing once."""

import re
from collections.abc import Iterator, Mapping

from pjrt_vendor.compare.c.grade import Sides
from pjrt_vendor.compare.c.structs import change, field_changes, pointee, retyped, struct_change
from pjrt_vendor.compare.change import Break, Change, Kind
from pjrt_vendor.parsers.c.header import Header
from pjrt_vendor.parsers.c.types import Enum, Function, Named, Record, Type

_VERSIONS = {"PJRT_API": "PJRT API", "XLA_FFI_API": "FFI API"}
_TABLE = re.compile(r"struct \w+(Api|_Extension) \{|\{ \w+_Extension_Base \w+;")


class _Side:
    """One version. A struct and its typedef are one thing here, under the bare name."""

    def __init__(self, header: Header) -> None:
        self.header = header
        #: Bare name to the declaration that says most: a tag's body comes before its typedef.
        self.keys = {key.split()[-1]: key for key in header.declarations}
        self.keys |= {key.split()[-1]: key for key in header.declarations if " " in key}
        self.texts = {name: header.declarations[key].text for name, key in self.keys.items()}
        self.texts |= {name: found.text for name, found in header.enumerators.items()}
        self.texts |= {name: header.expand(name) for name in header.macros}
        #: PJRT's functions are function types with a slot in a table: its name, and the offset.
        self.slots = {
            function: (table, member.offset)
            for table in self.keys
            if _TABLE.search(self.texts[table]) and isinstance(self.definition(table), Record)
            for member in header.layout_of(self.keys[table]).members.values()
            if (function := pointee(member)) and self.texts.get(function, "").endswith(")")
        }

    def definition(self, name: str) -> Type:
        return self.header.definition(self.keys[name]) or Named(name)

    def value(self, name: str) -> int | None:
        header = self.header
        return header.constant(name) if name in header.enumerators else header.macro_value(name)

    def what(self, name: str) -> str:
        if name not in self.keys:
            is_size = name.endswith("_STRUCT_SIZE")
            return "enum value" if name in self.header.enumerators and not is_size else "constant"
        match self.definition(name):
            case Record():
                return "struct"
            case Enum():
                return "enum"
            case Function() if name not in self.header.typedefs:
                return "function"
        return "function" if name in self.slots else "type"


class HeaderComparison:
    def __init__(self, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> None:
        self._sides = Sides(Header(old, old), Header(new, new))
        self._old, self._new = _Side(self._sides.old), _Side(self._sides.new)
        self._came_or_went = self._old.slots.keys() ^ self._new.slots.keys()
        #: Names that an earlier change speaks for.
        self._covered: set[str] = set()

    def changes(self) -> list[Change]:
        found = [*self._versions(), *self._functions()]
        is_type = self._old.keys.keys() | self._new.keys.keys()
        for name in sorted(self._suspects(), key=lambda name: name not in is_type):
            if name not in self._covered:
                found += self._type(name) if name in is_type else self._constant(name)
        return found

    def _suspects(self) -> list[str]:
        """The names whose text differs, and those that hold one by value. No other is parsed."""
        old, new = self._old.texts, self._new.texts
        suspects = {name for name in old | new if old.get(name) != new.get(name)}
        fresh = suspects & old.keys() & new.keys()
        while fresh:
            use = re.compile(rf"\b(?:{'|'.join(fresh)})\b(?! ?\*)")
            fresh = {name for name in new.keys() - suspects if use.search(new[name])}
            suspects |= fresh
        return [name for name in old | new if name in suspects]

    def _versions(self) -> Iterator[Change]:
        for prefix, title in _VERSIONS.items():
            macros = (f"{prefix}_MAJOR", f"{prefix}_MINOR")
            self._covered.update(macros)
            old, new = ([side.value(name) for name in macros] for side in (self._old, self._new))
            if old != new and None not in old + new:
                yield Change(
                    "api" if prefix == "PJRT_API" else "ffi",
                    "changed",
                    title,
                    breaks=("abi",) if old[0] != new[0] else (),
                    detail="{}.{} to {}.{}".format(*old, *new),
                    what="version",
                )

    def _functions(self) -> Iterator[Change]:
        old, new = self._old.slots, self._new.slots
        added = {slot: name for name, slot in new.items() if name not in old}
        for name in self._came_or_went:
            parts = {name, f"{name}_Args", f"{name}_Args_STRUCT_SIZE"}
            self._covered |= parts - (self._old.texts.keys() & self._new.texts.keys())
        for name, slot in old.items():
            if name in new:
                continue
            if slot in added and self._sides.same_abi(Named(name), Named(added[slot])):
                heir = added.pop(slot)
                yield change("changed", "function", name, f"renamed to {heir}", ("source",))
            else:
                yield change("removed", "function", name, f"from {slot[0]}", ("source", "abi"))
        for (table, _), name in added.items():
            yield change("added", "function", name, f"to {table}")

    def _type(self, name: str) -> Iterator[Change]:
        if name not in self._old.keys or name not in self._new.keys:
            yield self._whole(name)
            return
        match self._old.definition(name), self._new.definition(name):
            case Record(), Record():
                yield from self._struct(name)
            case Enum() as before, Enum() as after:
                yield from self._renamed_values(dict(before.values), dict(after.values))
            case Named(tag), Record(keyword) if tag == f"{keyword} {name}":
                self._covered.add(f"{name}_STRUCT_SIZE")
                yield change("changed", "struct", name, "no longer opaque")
            case Record(keyword), Named(tag) if tag == f"{keyword} {name}":
                self._covered.add(f"{name}_STRUCT_SIZE")
                yield change("changed", "struct", name, "now opaque", ("source",))
            case before, after:
                yield from retyped(self._sides, self._new.what(name), name, before, after)

    def _whole(self, name: str) -> Change:
        """A type or function that only one side has."""
        kind: Kind = "added" if name in self._new.keys else "removed"
        side = self._new if kind == "added" else self._old
        what, definition, detail = side.what(name), side.definition(name), ""
        if isinstance(definition, Record):
            self._covered.add(f"{name}_STRUCT_SIZE")
            detail = f"{side.header.layout_of(side.keys[name]).size} bytes"
        elif isinstance(definition, Enum):
            shared = self._old.texts.keys() & self._new.texts.keys()
            self._covered |= dict(definition.values).keys() - shared
        breaks: tuple[Break, ...] = ("source", "abi") if what == "function" else ("source",)
        return change(kind, what, name, detail, breaks * (kind == "removed"))

    def _struct(self, name: str) -> list[Change]:
        sides = (self._old, self._new)
        old, new = (side.header.layout_of(side.keys[name]) for side in sides)
        slots = [sum(table == name for table, _ in side.slots.values()) for side in sides]
        found = [
            *struct_change(name, old, new, slots),
            *field_changes(self._sides, name, old, new, self._came_or_went),
        ]
        if found:
            self._covered.add(f"{name}_STRUCT_SIZE")
        return found

    def _renamed_values(self, old: dict[str, int], new: dict[str, int]) -> Iterator[Change]:
        added = {value: name for name, value in new.items() if name not in self._old.texts}
        for name, value in old.items():
            if name not in self._new.texts and value in added:
                heir = added.pop(value)
                self._covered |= {name, heir}
                yield change("changed", "enum value", name, f"renamed to {heir}", ("source",))

    def _constant(self, name: str) -> Iterator[Change]:
        old, new = self._old.value(name), self._new.value(name)
        if old == new:
            return
        what = (self._old if new is None else self._new).what(name)
        # The other constants are sizes and versions, which exist in order to change.
        abi: tuple[Break, ...] = ("abi",) if what == "enum value" else ()
        if old is None:
            yield change("added", what, name, f"= {new}")
        elif new is None:
            yield change("removed", what, name, f"= {old}", ("source", *abi))
        else:
            yield change("changed", what, name, f"{old} to {new}", abi)
