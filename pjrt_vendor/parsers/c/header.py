"""What C headers declare, read with no compiler.

A declaration is parsed when it is first asked about. So comparing two versions costs only what
differs, and a header may hold things that pycparser cannot read, if nothing asks for them.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from pycparser import c_parser

from pjrt_vendor.core.errors import VendorError
from pjrt_vendor.parsers.c.outline import outline, split
from pjrt_vendor.parsers.c.preprocess import FAILURES, Preprocessor
from pjrt_vendor.parsers.c.syntax import DeclarationReader
from pjrt_vendor.parsers.c.types import (
    PRIMITIVES,
    ArrayType,
    Enum,
    Layout,
    Member,
    Named,
    Pointer,
    Record,
    Type,
    spell,
)
from pjrt_vendor.parsers.errors import UnreadableHeaderError

_STANDARD_TYPEDEFS = {name for name in PRIMITIVES if name.endswith("_t")} | {"bool"}
_KEYWORDS = {"void", "const", "volatile", "_Bool", *" ".join(PRIMITIVES).split()}
_POINTEE = re.compile(r"(?:^|typedef|[{;(,]) ?(?:const )?([A-Za-z_]\w*) ?\*")
_FAILURES = (c_parser.ParseError, *FAILURES)


class Declaration(NamedTuple):
    path: str
    text: str


class Header:
    """`roots` and what they include out of `files`, as one translation unit."""

    def __init__(self, files: Mapping[str, bytes], roots: Iterable[str]) -> None:
        self._preprocessor = Preprocessor(files)
        for root in roots:
            self._preprocessor.read(root)
        #: The macros that take no arguments, with the file of each.
        self.macros: dict[str, str] = {
            name: macro.source
            for name, macro in self._preprocessor.macros.items()
            if macro.arglist is None and macro.value and not name.startswith("__")
        }
        #: The macros that take arguments.
        self.function_macros = {
            name for name, macro in self._preprocessor.macros.items() if macro.arglist is not None
        }
        #: Typedefs, functions and tags (`struct point`), in the order of the source.
        self.declarations: dict[str, Declaration] = {}
        self.enumerators: dict[str, Declaration] = {}
        self.typedefs: set[str] = set()
        #: Each tag by its bare name, even one that is only announced, as in `struct point;`.
        self.tags: dict[str, str] = {}
        self._read: dict[str, DeclarationReader] = {}
        for path, stretches in groupby(self._preprocessor.code, key=lambda stretch: stretch[0]):
            for text in split(path, " ".join(code for _, code in stretches)):
                self._index(Declaration(path, text))

    def _index(self, declaration: Declaration) -> None:
        found = outline(declaration.text)
        for name in (*found.tags, *found.names):
            self.declarations.setdefault(name, declaration)
        for name in found.constants:
            self.enumerators[name] = declaration
        if found.is_typedef:
            self.typedefs.update(found.names)
        elif re.fullmatch(r"struct \w+", declaration.text):
            self.tags[declaration.text.split()[1]] = declaration.text
        self.tags.update({tag.split()[1]: tag for tag in found.tags})

    def type_name(self, word: str) -> str:
        """Some of XLA's C headers use a bare tag as a type, which only C++ allows."""
        return word if word in self.typedefs else self.tags.get(word, word)

    def definition(self, name: str) -> Type | None:
        """What a typedef, function or tag is. None for a primitive or an opaque struct."""
        declaration = self.declarations.get(name)
        return self._parse(declaration).types.get(name) if declaration else None

    def resolve(self, type_: Type) -> Type:
        """The type behind any typedefs and tags."""
        seen = set()
        while isinstance(type_, Named) and type_.name not in seen:
            seen.add(type_.name)
            type_ = self.definition(type_.name) or type_
        return type_

    def constant(self, name: str) -> int:
        if name not in self.enumerators:
            raise ValueError(f"{name} is not declared")
        return self._parse(self.enumerators[name]).constants.get(name, 0)

    def expand(self, macro: str) -> str:
        return self._preprocessor.expand(macro).strip()

    def macro_value(self, name: str) -> int | None:
        """None for a macro that is absent, or is not an integer."""
        if name not in self.macros:
            return None
        try:
            text = self.expand(name)
            if re.fullmatch(r"0|[1-9][0-9]*", text):
                return int(text)
            return DeclarationReader(self).number(self._nodes(f"int _ = {text}")[0].init)
        except (*_FAILURES, VendorError):
            return None

    def layout(self, type_: Type) -> Layout:
        """As on 64-bit Linux and macOS. A type that has no size is a ValueError."""
        match self.resolve(type_):
            case Named(name) if name in PRIMITIVES:
                return Layout(PRIMITIVES[name][1], PRIMITIVES[name][1])
            case Pointer():
                return Layout(8, 8)
            case Enum(values):
                numbers = [value for _, value in values]
                limit = 1 << (31 if min(numbers) < 0 else 32)
                size = 4 if -limit <= min(numbers) and max(numbers) < limit else 8
                return Layout(size, size)
            case ArrayType(item, length):
                size, alignment, _ = self.layout(item)
                return Layout(size * (length or 0), alignment)
            case Record() as record:
                return self._record_layout(record)
        raise ValueError(f"{spell(type_)} has no size")

    def layout_of(self, name: str) -> Layout:
        try:
            return self.layout(Named(name))
        except _FAILURES as error:
            raise UnreadableHeaderError(
                self.declarations[name].path, f"in {name}, {_cause(error)}"
            ) from None

    def _record_layout(self, record: Record) -> Layout:
        members: dict[str, Member] = {}
        end, widest = 0, 1  # `end` and `start` count bits.
        for field in record.fields:
            size, alignment, inner = self.layout(field.type)
            alignment = max(alignment, field.alignment or 1)
            start = 0 if record.keyword == "union" else end
            if not field.bits or start % (8 * size) + field.bits > 8 * size:
                start += -start % (8 * alignment)
            end = max(end, start + (8 * size if field.bits is None else field.bits))
            if field.name or field.bits is None:
                widest = max(widest, alignment)
            named = {field.name: Member(field.type, 0)} if field.name else inner
            members |= {key: Member(of, start // 8 + at) for key, (of, at) in named.items()}
        return Layout((end + -end % (8 * widest)) // 8, widest, members)

    def _parse(self, declaration: Declaration) -> DeclarationReader:
        path, text = declaration
        if text not in self._read:
            reader = DeclarationReader(self)
            try:
                for node in self._nodes(text):
                    reader.declare(node)
            except _FAILURES as error:
                raise UnreadableHeaderError(path, f"in `{text[:60]}`, {_cause(error)}") from None
            self._read[text] = reader
        return self._read[text]

    def _nodes(self, text: str) -> list[Any]:
        # C can be parsed only by one who knows which words are types.
        types = [
            word
            for word in set(re.findall(r"\w+", text))
            if word in self.typedefs
            or word in _STANDARD_TYPEDEFS
            or (word in self.tags and word not in self.declarations)
        ]
        # A pointer needs no more than a name, so it may point into a header that is not at hand.
        types += set(_POINTEE.findall(text)).difference(types, _KEYWORDS, self.enumerators)
        prelude = f"typedef int {', '.join(types)};" if types else ""
        return list(c_parser.CParser().parse(f"{prelude}{text};").ext[len(types) :])


def _cause(error: Exception) -> str:
    if isinstance(error, ValueError):
        return str(error)
    if isinstance(error, c_parser.ParseError):
        return f"there is a syntax error or an undeclared type ({str(error).split(': ', 1)[-1]})"
    return "a name or an expression makes no sense"
