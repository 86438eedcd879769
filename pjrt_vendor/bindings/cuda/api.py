"""What one CUDA version declares, and which of it the configured symbols need."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from pjrt_vendor.bindings.cuda.libraries import DRIVER, Library, libraries_for, translation_unit
from pjrt_vendor.core.errors import OutsideError
from pjrt_vendor.core.session import Session
from pjrt_vendor.cuda import toolkit as cuda_toolkit
from pjrt_vendor.cuda.gpu import DRIVER_SONAME
from pjrt_vendor.parsers.c.header import Header
from pjrt_vendor.parsers.c.outline import outline
from pjrt_vendor.parsers.c.types import Function, mentions
from pjrt_vendor.parsers.errors import UnreadableHeaderError

_UNIT = "<cuda>"
_DOCUMENTED = re.compile(r"/\*\*((?:[^*]++|\*(?!/))*+)\*/[^;/]*?\b(cu\w+) ?\(")


class Export(NamedTuple):
    """A function as its library exports it."""

    symbol: str
    library: Library


class CudaApi:
    """The declarations of one CUDA version, read from the headers in NVIDIA's wheels."""

    def __init__(self, version: str, symbols: Sequence[str], session: Session) -> None:
        self.version, self.symbols = version, symbols
        libraries = libraries_for(symbols)
        roots: dict[str, list[str]] = {}
        for library in libraries:
            roots.setdefault(library.component, []).extend(library.headers)
        parts = [cuda_toolkit.component(version, *item, session) for item in roots.items()]
        self.wheels = {"cuda-toolkit": version} | {part.project: part.version for part in parts}
        self._sonames = {name.split(".")[0]: name for part in parts for name in part.sonames}
        self._texts = {path: text for part in parts for path, text in part.headers.items()}
        files = {path: text.encode() for path, text in self._texts.items()}
        self.header = header = Header({**files, _UNIT: translation_unit(libraries)}, [_UNIT])

        homes = {path: library for library in libraries for path in library.headers}
        exported = {
            name: Export(name, homes[path])
            for name, (path, text) in header.declarations.items()
            if path in homes and text.endswith(")") and name not in header.typedefs
        }
        macros = {
            name: header.expand(name) for name, path in header.macros.items() if path in files
        }
        #: The name in the manual to the exported one: `cuCtxCreate` to `cuCtxCreate_v4`.
        self.renames = {name: to for name, to in macros.items() if to in exported and to != name}
        self.functions = exported | {name: exported[to] for name, to in self.renames.items()}
        self.macros = {name: to for name, to in macros.items() if to and to not in exported}
        #: Constants and types, each to the macro or declaration that brings it.
        self.others = {name: name for name in (*self.macros, *header.typedefs)}
        for name, declaration in header.enumerators.items():
            found = outline(declaration.text)
            self.others[name] = next(iter(found.tags + found.names), name)
        for key in header.declarations:
            if " " in key:
                self.others.setdefault(key.split()[1], key)

    def matches(self, pattern: str) -> list[str]:
        """The names that one of `symbols` selects: functions, or else constants and types."""
        if pattern in self.functions:
            return [pattern]
        for names in (self.functions.keys() - self.renames.values(), self.others):
            if found := [name for name in names if fnmatchcase(name, pattern)]:
                return found
        return []

    @cached_property
    def selected(self) -> list[str]:
        return sorted({name for pattern in self.symbols for name in self.matches(pattern)})

    @cached_property
    def selected_functions(self) -> dict[str, Export]:
        return {name: self.functions[name] for name in self.selected if name in self.functions}

    def signature(self, export: Export) -> Function:
        found = self.header.definition(export.symbol)
        if not isinstance(found, Function):
            path = self.header.declarations[export.symbol].path
            raise UnreadableHeaderError(path, f"{export.symbol} is not a function")
        return found

    def soname(self, library: Library) -> str:
        name = DRIVER_SONAME if library == DRIVER else self._sonames.get(f"lib{library.name}")
        if not name:
            raise OutsideError(
                f"the {library.component} wheel of CUDA {self.version} has no lib{library.name}",
                hint="Take its functions out of `symbols`, or set another `version`.",
                code="not-found",
            )
        return name

    @cached_property
    def needed(self) -> set[str]:
        """The macros, typedefs and tags that the selection needs, directly or through others."""
        pending = ["CUDA_VERSION", *self._flags()]
        pending += (self.others[name] for name in self.selected if name not in self.functions)
        for export in self.selected_functions.values():
            pending += mentions(self.signature(export))
        found = set()
        for name in pending:
            if name in found:
                continue
            found.add(name)
            if name in self.macros:
                words = re.findall(r"\w+", self.macros[name])
                pending += (self.others[word] for word in words if word in self.others)
            elif definition := self.header.definition(name):
                pending += mentions(definition)
        return found

    def _flags(self) -> Iterator[str]:
        """The flags of the selected functions. They are plain integers, named only in comments."""
        for text in self._texts.values():
            for manual, function in _DOCUMENTED.findall(text):
                if function in self.selected_functions:
                    keys = (self.others.get(word, "") for word in re.findall(r"::(\w+)", manual))
                    yield from (key for key in keys if key in self.macros or _is_flags(key))


def _is_flags(key: str) -> bool:
    return key.startswith("enum ") and "flags" in key.lower()
