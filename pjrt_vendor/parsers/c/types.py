"""C types as plain values, and how C spells them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

#: The types that need no declaration: their name in ctypes, and their size on 64-bit Unix.
PRIMITIVES = {
    "bool": ("c_bool", 1),
    "char": ("c_char", 1),
    "signed char": ("c_byte", 1),
    "unsigned char": ("c_ubyte", 1),
    "short": ("c_short", 2),
    "unsigned short": ("c_ushort", 2),
    "int": ("c_int", 4),
    "unsigned int": ("c_uint", 4),
    "long": ("c_long", 8),
    "unsigned long": ("c_ulong", 8),
    "long long": ("c_longlong", 8),
    "unsigned long long": ("c_ulonglong", 8),
    "float": ("c_float", 4),
    "double": ("c_double", 8),
    **dict.fromkeys(("size_t", "uintptr_t"), ("c_size_t", 8)),
    **dict.fromkeys(("ptrdiff_t", "intptr_t"), ("c_ssize_t", 8)),
    **{f"{u}int{n}_t": (f"c_{u}int{n}", n // 8) for u in ("", "u") for n in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class Named:
    """`void`, a primitive, a typedef's name, or a tag with its keyword: `struct point`."""

    name: str
    qualifiers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pointer:
    target: "Type"
    qualifiers: tuple[str, ...] = ()


@dataclass(frozen=True)
class ArrayType:
    item: "Type"
    length: int | None


@dataclass(frozen=True)
class Function:
    result: "Type"
    parameters: "tuple[Type, ...]"
    variadic: bool = False
    parameter_names: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Field:
    #: Empty for an anonymous struct or union, and for a bit-field that only pads.
    name: str
    type: "Type"
    bits: int | None = None
    alignment: int | None = None


@dataclass(frozen=True)
class Record:
    #: `struct` or `union`.
    keyword: str
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Enum:
    values: tuple[tuple[str, int], ...]


Type = Named | Pointer | ArrayType | Function | Record | Enum


class Member(NamedTuple):
    type: Type
    offset: int


class Layout(NamedTuple):
    size: int
    alignment: int
    #: Those of anonymous structs and unions too, as C sees them.
    members: Mapping[str, Member] = {}


def integer_kind(type_: Type) -> tuple[int, bool] | None:
    """The bits of an integer type, and whether it is unsigned. None for any other type."""
    name = type_.name if isinstance(type_, Named) else "int" * isinstance(type_, Enum)
    if name not in PRIMITIVES or name in ("float", "double"):
        return None
    return 8 * PRIMITIVES[name][1], name.startswith(("u", "size_t", "bool"))


def spell(type_: Type, name: str = "") -> str:
    """The declaration of `name` as a `type_`. With no name, the type alone."""
    match type_:
        case Pointer(target, qualifiers):
            inner = "*" + " ".join(filter(None, (*qualifiers, name)))
            binds_tighter = isinstance(target, ArrayType | Function)
            return spell(target, f"({inner})" if binds_tighter else inner)
        case ArrayType(item, length):
            return spell(item, f"{name}[{'' if length is None else length}]")
        case Function(result, parameters, variadic, names):
            spelled = [*map(spell, parameters, names or [""] * len(parameters))]
            return spell(result, f"{name}({', '.join(spelled + ['...'] * variadic) or 'void'})")
        case Record(keyword, fields):
            base = _block(keyword, "\n".join(map(_spell_field, fields)))
        case Enum(values):
            base = _block("enum", ",\n".join(f"{key} = {value}" for key, value in values))
        case Named():
            base = " ".join((*type_.qualifiers, type_.name))
    return f"{base} {name}".rstrip()


def _spell_field(member: Field) -> str:
    alignment = f"alignas({member.alignment}) " if member.alignment else ""
    width = "" if member.bits is None else f" : {member.bits}"
    return f"{alignment}{spell(member.type, member.name)}{width};"


def _block(keyword: str, body: str) -> str:
    return f"{keyword} {{\n{body}".replace("\n", "\n  ") + "\n}"


def mentions(type_: Type) -> Iterator[str]:
    """The names that a type is built from, in order."""
    match type_:
        case Named(name):
            yield name
        case Pointer(inner) | ArrayType(inner):
            yield from mentions(inner)
        case Function(result, parameters):
            for part in (result, *parameters):
                yield from mentions(part)
        case Record(_, fields):
            for member in fields:
                yield from mentions(member.type)
