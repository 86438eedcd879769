"""List the public names of C++ headers, read by tree-sitter with no compiler."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from pjrt_vendor.core.encoding import decode, encode
from pjrt_vendor.parsers.c.preprocess import without_comments
from pjrt_vendor.parsers.errors import UnreadableHeaderError

#: Stands for "any number" of arguments.
MOST_ARGUMENTS = 32
_PRIVATE_SCOPES = {"internal", "detail", "(anonymous)"}
_RECORDS = {"class_specifier": "class", "struct_specifier": "class", "union_specifier": "class"}
_DECLARATIONS = {"declaration", "field_declaration", "function_definition", "type_definition"}
_WRAPPERS = {"template_declaration", "linkage_specification", "declaration_list"}
_NAMES = {"identifier", "field_identifier", "type_identifier"}
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(\w+)[ \t]*(\w*)(\([^)\n]*\))?(.*)")
#: What tree-sitter cannot read: attribute macros, macro calls that stand for declarations, and
#: deduction guides. None of them declares a name.
_UNREADABLE = re.compile(r"XLA_FFI_ATTRIBUTE_\w+|\n[A-Z]\w+\([^;{}]*\)(?: -> [^;{}]*)?;")


@dataclass
class Symbol:
    #: `class`, `enum`, `enum value`, `type`, `function`, `variable` or `macro`.
    what: str
    #: The class or enum that it belongs to, if any.
    owner: str = ""
    #: How many arguments it can be called with, over all its overloads.
    arities: set[int] = field(default_factory=set)


def public_names(files: Mapping[str, bytes]) -> dict[str, Symbol]:
    """Find what user code may name, by full name, such as `xla::ffi::Error::Internal`."""
    reader = _SymbolReader()
    parser = Parser(Language(tree_sitter_cpp.language()))
    for path, data in files.items():
        code = _DIRECTIVE.sub(reader.directive, without_comments(decode(data)))
        reader.path = path
        reader.block(parser.parse(encode(_UNREADABLE.sub(" ", code))).root_node, ())
    return {
        name: symbol
        for name, symbol in reader.symbols.items()
        if _PRIVATE_SCOPES.isdisjoint(name.split("::"))
    }


class _SymbolReader:
    def __init__(self) -> None:
        self.path = ""
        self.symbols: dict[str, Symbol] = {}
        #: The full name of each class by its own, to find what a derived class inherits.
        self._classes: dict[str, str] = {}

    def directive(self, match: re.Match[str]) -> str:
        """Note a macro, and drop the line. Both branches of a conditional stay."""
        keyword, name, parameters, body = match.groups()
        if keyword == "undef":
            self.symbols.pop(name, None)
        elif keyword == "define" and name and body.strip() and not name.endswith("_"):
            symbol = self.symbols.setdefault(name, Symbol("macro"))
            if parameters:
                count = len(re.findall(r"\w+", parameters))
                most = MOST_ARGUMENTS if "..." in parameters else count
                symbol.arities.update(range(count, most + 1))
        return ""

    def block(
        self, body: Node, scope: tuple[str, ...], owner: str = "", public: bool = True
    ) -> None:
        for node in body.children:
            if node.is_missing:
                raise UnreadableHeaderError(self.path, f"a `{node.type}` is missing", "C++")
            if node.is_error:
                # Names may hide in it, and would be reported as removed.
                raise UnreadableHeaderError(self.path, f"in `{_text(node)[:60]}`", "C++")
            if node.type == "access_specifier":
                public = _text(node) == "public"
            elif public:
                self._node(node, scope, owner)

    def _node(self, node: Node, scope: tuple[str, ...], owner: str) -> None:
        name, body = _text(node.child_by_field_name("name")), node.child_by_field_name("body")
        if node.type in _WRAPPERS:
            self.block(node, scope, owner)
        elif node.type == "namespace_definition" and body:
            self.block(body, (*scope, name or "(anonymous)"))
        elif node.type in _RECORDS and name.isidentifier():  # A specialization adds no name.
            self._record(node, scope, owner, name)
        elif node.type == "enum_specifier" and body:
            self._enum(node, body, scope, owner, name)
        elif node.type == "alias_declaration":
            self._add(scope, name, "type", owner)
        elif node.type == "using_declaration" and "namespace" not in _text(node).split():
            self._using(_text(node.named_children[-1]), scope, owner)
        elif node.type in _DECLARATIONS:
            self._declaration(node, scope, owner)

    def _add(self, scope: tuple[str, ...], name: str, what: str, owner: str) -> Symbol:
        return self.symbols.setdefault("::".join((*scope, name)), Symbol(what, owner))

    def _record(self, node: Node, scope: tuple[str, ...], owner: str, name: str) -> None:
        self._add(scope, name, "class", owner)
        self._classes[name] = "::".join((*scope, name))
        bases = "".join(_text(c) for c in node.children if c.type == "base_class_clause")
        is_struct = node.type != "class_specifier"
        if body := node.child_by_field_name("body"):
            self.block(body, (*scope, name), name, public=is_struct)
        for base in re.findall(r"(\w+)(?:<.*>)?\s*(?:,|$)", bases):
            if is_struct or "public" in bases:
                for member, symbol in self._members(base):
                    self._add((*scope, name), member, symbol.what, name).arities |= symbol.arities

    def _members(self, record: str) -> list[tuple[str, Symbol]]:
        members = ((n.rpartition("::"), s) for n, s in self.symbols.items() if s.owner == record)
        return [(name, s) for (scope, _, name), s in members if scope == self._classes.get(record)]

    def _enum(self, node: Node, body: Node, scope: tuple[str, ...], owner: str, name: str) -> None:
        if name:
            self._add(scope, name, "enum", owner)
        if any(child.type in ("class", "struct") for child in node.children):
            scope, owner = (*scope, name), name
        for value in body.named_children:
            self._add(scope, _text(value.child_by_field_name("name")), "enum value", owner)

    def _using(self, target: str, scope: tuple[str, ...], owner: str) -> None:
        *bases, name = target.split("::")
        if name.isidentifier() and name not in bases:  # `using Base::Base` is a constructor.
            self._add(scope, name, "function", owner).arities.update(range(MOST_ARGUMENTS + 1))

    def _declaration(self, node: Node, scope: tuple[str, ...], owner: str) -> None:
        type_ = node.child_by_field_name("type")
        if type_ and type_.child_by_field_name("body"):
            self._node(type_, scope, owner)
        for declarator in node.children_by_field_name("declarator"):
            *outer, inner = _declarators(declarator)
            name = _text(inner)
            if inner.type not in _NAMES or name == owner:  # An operator, or a constructor.
                continue
            parameters = outer[-1].child_by_field_name("parameters") if outer else None
            if node.type == "type_definition":
                self._add(scope, name, "type", owner)
            elif parameters:
                self._add(scope, name, "function", owner).arities.update(_arities(parameters))
            else:
                self._add(scope, name, "variable", owner)


def _declarators(node: Node) -> Iterator[Node]:
    """Go inwards from `*f(int)` to `f`."""
    yield node
    if node.type in ("reference_declarator", "parenthesized_declarator"):
        yield from _declarators(node.named_children[-1])
    elif inner := node.child_by_field_name("declarator"):
        yield from _declarators(inner)


def _arities(parameters: Node) -> range:
    kinds = [child.type for child in parameters.children if _text(child) != "void"]
    least = kinds.count("parameter_declaration")
    if "variadic_parameter_declaration" in kinds or "..." in kinds:
        return range(least, MOST_ARGUMENTS + 1)
    return range(least, least + kinds.count("optional_parameter_declaration") + 1)


def _text(node: Node | None) -> str:
    return " ".join(node.text.decode(errors="replace").split()) if node and node.text else ""
