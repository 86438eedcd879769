"""Turn pycparser's tree into types and numbers."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from pycparser import c_ast

from pjrt_vendor.parsers.c.types import (
    ArrayType,
    Enum,
    Field,
    Function,
    Layout,
    Named,
    Pointer,
    Record,
    Type,
    integer_kind,
)

_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": lambda a: int(not a),
}
_BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: abs(a) // abs(b) * (1 if a * b >= 0 else -1),
    "%": lambda a, b: abs(a) % abs(b) * (1 if a >= 0 else -1),
    "<<": lambda a, b: a << b % 64,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


class Integer(NamedTuple):
    """Of two, the greater has the type that C gives to their sum."""

    bits: int
    unsigned: bool
    value: int = 0

    def holding(self, value: int) -> "Integer":
        least = 0 if self.unsigned else -1 << self.bits - 1
        return self._replace(value=(value - least) % (1 << self.bits) + least)


class Scope(Protocol):
    """Looks up the names that a declaration uses."""

    def type_name(self, word: str) -> str: ...
    def constant(self, name: str) -> int: ...
    def resolve(self, type_: Type) -> Type: ...
    def layout(self, type_: Type) -> Layout: ...


class DeclarationReader:
    """Reads one declaration. What it cannot read is a ValueError."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.types: dict[str, Type] = {}
        self.constants: dict[str, int] = {}
        self._untagged: dict[int, Named] = {}

    def declare(self, node: Any) -> None:
        type_ = self._type(node.type)
        if node.name:
            self.types[node.name] = type_
            if isinstance(type_, Record | Enum):
                # In `typedef struct {...} a, *b`, b points to an a and not to a second struct.
                self._untagged[id(node.type.type)] = Named(node.name)

    def _type(self, node: Any) -> Type:
        qualifiers = tuple(q for q in ("const", "volatile") if q in getattr(node, "quals", ()))
        match node:
            case c_ast.Typename() | c_ast.Decl():
                return self._type(node.type)
            case c_ast.TypeDecl():
                base = self._type(node.type)
                return Named(base.name, qualifiers) if isinstance(base, Named) else base
            case c_ast.IdentifierType():
                return Named(self._scope.type_name(_usual_spelling(node.names)))
            case c_ast.PtrDecl():
                return Pointer(self._type(node.type), qualifiers)
            case c_ast.ArrayDecl():
                return ArrayType(self._type(node.type), node.dim and self.number(node.dim))
            case c_ast.FuncDecl():
                return self._function(node)
            case c_ast.Struct() | c_ast.Union() | c_ast.Enum():
                return self._untagged.get(id(node)) or self._tagged(node)
        raise ValueError(f"the type {getattr(node, 'name', '')} is not declared")

    def _function(self, node: Any) -> Function:
        given = node.args.params if node.args else []
        fixed = [item for item in given if not isinstance(item, c_ast.EllipsisParam)]
        types = [self._type(item) for item in fixed]
        types = [Pointer(item.item) if isinstance(item, ArrayType) else item for item in types]
        if types == [Named("void")]:
            return Function(self._type(node.type), ())
        names = tuple(item.name or "" for item in fixed)
        return Function(self._type(node.type), tuple(types), len(given) > len(fixed), names)

    def _tagged(self, node: Any) -> Type:
        keyword = type(node).__name__.lower()
        body: Type | None = None
        if keyword == "enum" and node.values:
            body = self._enum(node.values.enumerators)
        elif keyword != "enum" and node.decls is not None:
            body = Record(keyword, tuple(map(self._field, node.decls)))
        if body and not node.name:
            return body
        if body:
            self.types[f"{keyword} {node.name}"] = body
        return Named(f"{keyword} {node.name}")

    def _enum(self, enumerators: list[Any]) -> Enum:
        value = -1
        for item in enumerators:
            value = self.constants[item.name] = self.number(item.value) if item.value else value + 1
        return Enum(tuple((item.name, self.constants[item.name]) for item in enumerators))

    def _field(self, node: Any) -> Field:
        return Field(
            node.name or "",
            self._type(node),
            bits=node.bitsize and self.number(node.bitsize),
            alignment=max((self.number(item.alignment) for item in node.align or ()), default=None),
        )

    def number(self, node: Any) -> int:
        """The value of an integer constant expression."""
        return self._integer(node).value

    def _integer(self, node: Any) -> Integer:
        match node:
            case c_ast.Constant() if node.type.endswith("int"):
                return _literal(node.value.lower())
            case c_ast.ID():
                known = self.constants.get(node.name)
                return _literal(hex(self._scope.constant(node.name) if known is None else known))
            case c_ast.UnaryOp(op="sizeof"):
                return Integer(64, True, self._scope.layout(self._operand_type(node.expr)).size)
            case c_ast.FuncCall(name=c_ast.ID(name="offsetof")):
                record, member = node.args.exprs
                members = self._scope.layout(self._type(record)).members
                return Integer(64, True, members[member.name].offset)
            case c_ast.UnaryOp() if node.op in _UNARY:
                operand = self._integer(node.expr)
                return operand.holding(_UNARY[node.op](operand.value))
            case c_ast.BinaryOp() if node.op in _BINARY:
                left, right = self._integer(node.left), self._integer(node.right)
                common = left if node.op in ("<<", ">>") else max(left, right)
                return common.holding(_BINARY[node.op](left.value, right.value))
            case c_ast.Cast():
                target = self._scope.resolve(self._type(node.to_type))
                if kind := integer_kind(target):
                    cast = Integer(*kind).holding(self.number(node.expr))
                    return cast if cast.bits >= 32 else Integer(32, False, cast.value)
        raise ValueError("it is not an integer constant")

    def _operand_type(self, node: Any) -> Type:
        """What sizeof measures: a type, or a member spelled `((T*)0)->member`."""
        if isinstance(node, c_ast.StructRef) and isinstance(node.name, c_ast.Cast):
            record = self._type(node.name.to_type.type.type)
            return self._scope.layout(record).members[node.field.name].type
        return self._type(node)


def _usual_spelling(words: list[str]) -> str:
    """`long unsigned int` is `unsigned long`."""
    base = [word for word in words if word not in ("signed", "unsigned", "int")] or ["int"]
    signs = ("unsigned", "signed") if "char" in base else ("unsigned",)
    return "bool" if base == ["_Bool"] else " ".join([s for s in signs if s in words] + base)


def _literal(text: str) -> Integer:
    digits = text.rstrip("ul")
    value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    for bits in (64,) if "l" in text else (32, 64):
        if "u" not in text and value < 1 << bits - 1:
            return Integer(bits, False, value)
        if ("u" in text or digits[0] == "0") and value < 1 << bits:
            return Integer(bits, True, value)
    raise ValueError(f"{text} is too large")
