"""Load a plugin, and call its functions through the generated bindings."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

#: Sends facts to the parent.
Say = Callable[..., None]
#: What the report calls the reading of `extension_start`, which can crash as a function can.
EXTENSION_LIST = "the list of extensions"
_LONGEST_LIST = 1000


class RefusalError(Exception):
    """The plugin reported an error, or lacks a function."""

    def __init__(self, message: str, function: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.function = function
        #: Such as `UNIMPLEMENTED`.
        self.code = code


class Start(ctypes.Structure):
    """How `PJRT_Api` begins in every version."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("extension_start", ctypes.c_void_p),
        ("version_header", ctypes.c_void_p * 2),
        ("major", ctypes.c_int),
        ("minor", ctypes.c_int),
    )


def load(path: str) -> int:
    """The address of the plugin's `PJRT_Api`."""
    try:
        if sys.platform == "win32":
            # No dialog for a missing DLL or a crash. `winmode=0` is the usual search, with PATH.
            ctypes.windll.kernel32.SetErrorMode(0x8003)
            library = ctypes.CDLL(path, winmode=0)
        else:
            # XLA loads lazily, and some plugins rely on that. ctypes alone would add RTLD_NOW.
            system = ctypes.CDLL(None)
            system.dlopen.restype, system.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
            if not (handle := system.dlopen(os.fsencode(path), os.RTLD_LAZY)):
                raise OSError(os.fsdecode(system.dlerror()))
            library = ctypes.CDLL(path, handle=handle)
        entry_point = library.GetPjrtApi
    except FileNotFoundError:
        raise RefusalError("Windows cannot find a DLL that the plugin needs") from None
    except (OSError, AttributeError) as error:
        raise RefusalError(str(error)) from None
    entry_point.restype = ctypes.c_void_p
    if not (address := entry_point()):
        raise RefusalError("GetPjrtApi returned null")
    if (size := Start.from_address(address).struct_size) < ctypes.sizeof(Start):
        raise RefusalError(f"GetPjrtApi returned a table of only {size} bytes")
    return int(address)


class Api:
    """The plugin's functions. The `broken` ones crashed or hung before, and are not called."""

    def __init__(
        self, address: int, bindings: dict[str, Any], say: Say, broken: Iterable[str]
    ) -> None:
        self.bindings, self.say, self.broken = bindings, say, set(broken)
        self._start = Start.from_address(address)
        self._functions: dict[str, Any] = {}
        #: Each of the header's functions as `present`, `null`, or `past-end` of the plugin's table.
        self.presence: dict[str, str] = {}
        table = bindings["PJRT_Api"]
        for field, kind in table._fields_:
            if not hasattr(kind, "_argtypes_"):
                continue
            # Patches rename the fields and the function types, but not the arguments.
            name = kind._argtypes_[0]._type_.__name__.removesuffix("_Args")
            offset = getattr(table, field).offset
            if offset + ctypes.sizeof(kind) > self._start.struct_size:
                self.presence[name] = "past-end"
            elif pointer := ctypes.c_void_p.from_address(address + offset).value:
                self.presence[name], self._functions[name] = "present", kind(pointer)
            else:
                self.presence[name] = "null"

    def struct(self, name: str, /, **fields: Any) -> Any:
        """A struct of the header's, with its `struct_size`. Pointers are cast to fit."""
        kind = self.bindings[name]
        last = getattr(kind, kind._fields_[-1][0])
        struct = kind(self.bindings.get(f"{name}_STRUCT_SIZE", last.offset + last.size))
        kinds = dict(kind._fields_)
        for field, value in fields.items():
            if hasattr(kinds.get(field), "_argtypes_") and not hasattr(value, "_argtypes_"):
                value = kinds[field](value)
            elif kinds.get(field) is ctypes.c_void_p or hasattr(kinds.get(field), "contents"):
                value = ctypes.cast(value, kinds[field])
            getattr(kind, field).__set__(struct, value)
        # A cast does not keep what it points to alive.
        struct._values = fields
        return struct

    def call(self, name: str, /, **fields: Any) -> Any:
        """Call `PJRT_<name>` and return its arguments, in which it leaves its results."""
        name = f"PJRT_{name}"
        if name not in self._functions:
            raise RefusalError(f"the plugin or the header lacks {name}", name)
        return self.invoke(name, self._functions[name], self.struct(f"{name}_Args", **fields))

    def invoke(self, name: str, function: Any, arguments: Any) -> Any:
        if error := self.error_of(name, function, arguments):
            raise self._refusal(name, error)
        return arguments

    def error_of(self, name: str, function: Any, arguments: Any) -> Any:
        """Call a function, and give the plugin's own error object or null."""
        self._announce(name)
        return (function or self._functions[name])(ctypes.byref(arguments))

    def text(self, name: str, field: str, /, **fields: Any) -> str:
        arguments = self.call(name, **fields)
        return read_text(getattr(arguments, field), getattr(arguments, f"{field}_size"))

    def wait(self, event: Any) -> None:
        if event:
            self.call("Event_Await", event=event)

    def enumerator(self, prefix: str, value: int) -> str:
        """The header's name for a value of an enum, less its prefix, or else the number."""
        names = (key for key, n in self.bindings.items() if key.startswith(prefix) and n == value)
        return next(names, str(value)).removeprefix(prefix)

    def extensions(self) -> dict[str, int]:
        """The address of each extension, by the name of its type."""
        self._announce(EXTENSION_LIST)
        found: dict[str, int] = {}
        address = self._start.extension_start
        for _ in range(_LONGEST_LIST):
            if not address:
                return found
            base = self.bindings["PJRT_Extension_Base"].from_address(address)
            found.setdefault(self.enumerator("PJRT_Extension_Type_", base.type), address)
            address = ctypes.cast(base.next, ctypes.c_void_p).value
        raise RefusalError(f"{EXTENSION_LIST} has no end", EXTENSION_LIST)

    def _announce(self, name: str) -> None:
        if name in self.broken:
            raise RefusalError(f"{name} does not return", name)
        self.say(calling=name)

    def _refusal(self, name: str, error: Any) -> RefusalError:
        code = message = None
        # The functions that read an error can fail too, and their own errors stay unread.
        if not name.startswith("PJRT_Error_"):
            with suppress(RefusalError):
                number = self.call("Error_GetCode", error=error).code
                code = self.enumerator("PJRT_Error_Code_", number)
            with suppress(RefusalError):
                message = self.text("Error_Message", "message", error=error).strip()
        answer = ": ".join(filter(None, (code, message))) or "with an error that cannot be read"
        return RefusalError(f"{name} answers {answer}", name, code)


def read_text(pointer: Any, size: int) -> str:
    return ctypes.string_at(pointer, size).decode(errors="replace") if pointer else ""
