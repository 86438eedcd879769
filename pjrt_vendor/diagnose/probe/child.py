"""The process that loads a plugin, which may abort or hang. A script: it imports no part of us.

Its folder holds `job.json`, and may hold `bindings.py`, `program`, `options` and `argumentN`.
It adds `resultN`, and a line of `report` after each step, so that a crash loses nothing.
"""

import ctypes
import faulthandler
import json
import os
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_TYPE_PREFIX = "PJRT_Buffer_Type_"


class RefusalError(Exception):
    """The plugin reported an error, or lacks a function."""


class Start(ctypes.Structure):
    """How `PJRT_Api` begins in every version."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("extensions_and_version_size", ctypes.c_void_p * 3),
        ("major", ctypes.c_int),
        ("minor", ctypes.c_int),
    )


class Api:
    """The plugin's functions, called through the generated bindings."""

    def __init__(self, address: int, bindings: dict[str, Any]) -> None:
        self.bindings = bindings
        self.functions: dict[str, Any] = {}
        size, table = Start.from_address(address).struct_size, bindings["PJRT_Api"]
        for field, kind in table._fields_:
            if hasattr(kind, "_argtypes_"):
                offset = getattr(table, field).offset
                slot = ctypes.c_void_p.from_address(address + offset)
                pointer = slot.value if offset + ctypes.sizeof(slot) <= size else None
                # Patches rename the fields and the function types, but not the arguments.
                name = kind._argtypes_[0]._type_.__name__.removesuffix("_Args")
                self.functions[name] = kind(pointer) if pointer else None

    def struct(self, name: str, **fields: Any) -> Any:
        struct = self.bindings[name](struct_size=self.bindings[f"{name}_STRUCT_SIZE"])
        kinds = dict(struct._fields_)
        for field, value in fields.items():
            is_pointer = kinds[field] is ctypes.c_void_p or hasattr(kinds[field], "contents")
            setattr(struct, field, ctypes.cast(value, kinds[field]) if is_pointer else value)
        return struct

    def call(self, name: str, /, **fields: Any) -> Any:
        """Call `PJRT_<name>` and return its arguments, in which it leaves its results."""
        if not (function := self.functions.get(f"PJRT_{name}")):
            raise RefusalError(f"the plugin or the header lacks PJRT_{name}")
        arguments = self.struct(f"PJRT_{name}_Args", **fields)
        if error := function(ctypes.byref(arguments)):
            raise RefusalError(self.text("Error_Message", "message", error=error))
        return arguments

    def text(self, name: str, field: str, /, **fields: Any) -> str:
        arguments = self.call(name, **fields)
        size = getattr(arguments, f"{field}_size")
        return ctypes.string_at(getattr(arguments, field), size).decode(errors="replace")

    def wait(self, event: Any) -> None:
        if event:
            self.call("Event_Await", event=event)


class Client:
    def __init__(self, api: Api) -> None:
        self.api = api
        api.call("Plugin_Initialize")
        self.client = api.call("Client_Create").client
        found = api.call("Client_AddressableDevices", client=self.client)
        self.devices = found.addressable_devices[: found.num_addressable_devices]
        if not self.devices:
            raise RefusalError("the plugin finds no device")

    def describe(self) -> dict[str, Any]:
        api, kinds = self.api, []
        for device in self.devices:
            about = api.call("Device_GetDescription", device=device).device_description
            kinds.append(
                api.text("DeviceDescription_Kind", "device_kind", device_description=about)
            )
        platform = api.text("Client_PlatformName", "platform_name", client=self.client)
        return {"platform": platform, "devices": kinds}

    def compile(self, code: bytes, options: bytes) -> Any:
        program = self.api.struct(
            "PJRT_Program", code=code, code_size=len(code), format=b"mlir", format_size=4
        )
        return self.api.call(
            "Client_Compile",
            client=self.client,
            program=ctypes.pointer(program),
            compile_options=options,
            compile_options_size=len(options),
        ).executable

    def upload(self, element: str, shape: list[int], data: bytes) -> Any:
        if (kind := self.api.bindings.get(_TYPE_PREFIX + element)) is None:
            raise RefusalError(f"the header has no {_TYPE_PREFIX}{element}")
        done = self.api.call(
            "Client_BufferFromHostBuffer",
            client=self.client,
            data=data,
            type=kind,
            dims=(ctypes.c_int64 * len(shape))(*shape),
            num_dims=len(shape),
            device=self.devices[0],
        )
        self.api.wait(done.done_with_host_buffer)
        return ctypes.cast(done.buffer, ctypes.c_void_p)

    def execute(self, loaded: Any, inputs: list[Any]) -> list[int | None]:
        api = self.api
        executable = api.call("LoadedExecutable_GetExecutable", loaded_executable=loaded).executable
        count = api.call("Executable_NumOutputs", executable=executable).num_outputs
        arguments, outputs = (ctypes.c_void_p * len(inputs))(*inputs), (ctypes.c_void_p * count)()
        finished = ctypes.c_void_p()
        api.call(
            "LoadedExecutable_Execute",
            executable=loaded,
            options=ctypes.pointer(api.struct("PJRT_ExecuteOptions")),
            argument_lists=ctypes.pointer(ctypes.pointer(arguments)),
            num_devices=1,
            num_args=len(inputs),
            output_lists=ctypes.pointer(ctypes.pointer(outputs)),
            device_complete_events=ctypes.pointer(finished),
        )
        api.wait(finished)
        return list(outputs)

    def download(self, buffer: int | None, path: Path) -> tuple[str, list[int], list[int]]:
        api = self.api
        kind = api.call("Buffer_ElementType", buffer=buffer).type
        element = next(
            (key for key, n in api.bindings.items() if key.startswith(_TYPE_PREFIX) and n == kind),
            str(kind),
        )
        found = api.call("Buffer_Dimensions", buffer=buffer)
        shape = found.dims[: found.num_dims]
        # Some plugins convert to the layout that is asked for, and XLA's CPU plugin ignores it.
        # They agree on the buffer's own order, without tiles.
        order = self._minor_to_major(buffer) or list(reversed(range(len(shape))))
        layout = api.struct("PJRT_Buffer_MemoryLayout")
        layout.tiled = api.struct(
            "PJRT_Buffer_MemoryLayout_Tiled",
            minor_to_major=(ctypes.c_int64 * len(order))(*order),
            minor_to_major_size=len(order),
        )
        source = {"src": buffer, "host_layout": ctypes.pointer(layout)}
        size = api.call("Buffer_ToHostBuffer", **source).dst_size
        data = ctypes.create_string_buffer(size)
        api.wait(api.call("Buffer_ToHostBuffer", **source, dst=data, dst_size=size).event)
        path.write_bytes(data)
        return element.removeprefix(_TYPE_PREFIX), shape, order

    def _minor_to_major(self, buffer: int | None) -> list[int]:
        try:
            layout = self.api.call("Buffer_GetMemoryLayout", buffer=buffer).layout
        except RefusalError:
            return []
        if layout.type != self.api.bindings["PJRT_Buffer_MemoryLayout_Type_Tiled"]:
            return []
        return list(layout.tiled.minor_to_major[: layout.tiled.minor_to_major_size])


def _load(path: str) -> int:
    try:
        if sys.platform == "win32":
            # The usual search, which includes PATH.
            library = ctypes.CDLL(path, winmode=0)
        else:
            # XLA loads lazily, and some plugins rely on that. ctypes alone would add RTLD_NOW.
            system = ctypes.CDLL(None)
            system.dlopen.restype, system.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
            if not (handle := system.dlopen(os.fsencode(path), os.RTLD_LAZY)):
                raise OSError(os.fsdecode(system.dlerror()))
            library = ctypes.CDLL(path, handle=handle)
        entry_point = library.GetPjrtApi
    except (OSError, AttributeError) as error:
        raise RefusalError(str(error)) from None
    entry_point.restype = ctypes.c_void_p
    if not (address := entry_point()):
        raise RefusalError("GetPjrtApi returned null")
    return int(address)


def _steps(folder: Path, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    address = _load(job["library"])
    start = Start.from_address(address)
    if start.struct_size < ctypes.sizeof(Start):
        raise RefusalError(f"GetPjrtApi returned a table of only {start.struct_size} bytes")
    loaded = {"step": "client", "version": f"{start.major}.{start.minor}"}
    if not (folder / "bindings.py").exists():
        yield loaded
        return
    bindings = runpy.run_path(str(folder / "bindings.py"))
    loaded["header_version"] = "{PJRT_API_MAJOR}.{PJRT_API_MINOR}".format_map(bindings)
    if start.major != bindings["PJRT_API_MAJOR"]:
        yield loaded
        return
    api = Api(address, bindings)
    yield {**loaded, "missing": [name for name, found in api.functions.items() if not found]}
    client = Client(api)
    yield {"step": "compile", **client.describe()}
    executable = client.compile(*((folder / name).read_bytes() for name in ("program", "options")))
    yield {"step": "run"}
    inputs = [
        client.upload(element, shape, (folder / f"argument{n}").read_bytes())
        for n, (element, shape) in enumerate(job["arguments"])
    ]
    outputs = enumerate(client.execute(executable, inputs))
    yield {"results": [client.download(buffer, folder / f"result{n}") for n, buffer in outputs]}


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_bytes())
    # Ends a hung plugin even if the parent was killed.
    faulthandler.dump_traceback_later(job["timeout"] + 5, exit=True)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with (folder / "report").open("w", buffering=1) as report:
        try:
            for facts in _steps(folder, job):
                report.write(json.dumps(facts) + "\n")
            report.write('{"finished": true}\n')
        except RefusalError as error:
            report.write(json.dumps({"refusal": str(error)}) + "\n")
        except (KeyError, AttributeError) as error:
            missing = f"the header lacks a name that upstream's has: {error}"
            report.write(json.dumps({"refusal": missing}) + "\n")
    # A plugin's destructors can hang, and nothing is left to save.
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
