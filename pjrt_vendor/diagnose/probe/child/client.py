"""Compile and run a program by the shortest path through the API."""

import ctypes
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from .api import Api, RefusalError

#: An array: the name of its element type, its shape and its bytes.
Argument = tuple[str, list[int], bytes]
_TYPE_PREFIX = "PJRT_Buffer_Type_"


class Client:
    """The plugin's client, which is created at first use."""

    def __init__(self, api: Api, compile_options: bytes, *, is_gpu: bool) -> None:
        self.api, self.compile_options, self._is_gpu = api, compile_options, is_gpu

    @cached_property
    def handle(self) -> Any:
        api = self.api
        api.call("Plugin_Initialize")
        if self._is_gpu:
            # XLA's GPU client would take 75% of the device's memory. Others may refuse the option.
            option = api.struct("PJRT_NamedValue", name=b"preallocate", name_size=11, value_size=1)
            option.type = api.bindings["PJRT_NamedValue_kBool"]
            with suppress(RefusalError):
                options = ctypes.pointer(option)
                return api.call("Client_Create", create_options=options, num_options=1).client
        return api.call("Client_Create").client

    @cached_property
    def devices(self) -> list[Any]:
        found = self.api.call("Client_AddressableDevices", client=self.handle)
        if not found.num_addressable_devices:
            raise RefusalError("the plugin finds no device", "PJRT_Client_AddressableDevices")
        return list(found.addressable_devices[: found.num_addressable_devices])

    def platform(self) -> str:
        return self.api.text("Client_PlatformName", "platform_name", client=self.handle)

    def device_kinds(self) -> list[str]:
        api, kinds = self.api, []
        for device in self.devices:
            about = api.call("Device_GetDescription", device=device).device_description
            kinds.append(
                api.text("DeviceDescription_Kind", "device_kind", device_description=about)
            )
        return kinds

    def program(self, code: bytes) -> dict[str, Any]:
        """The fields that hand `code` to a function that compiles."""
        program = self.api.struct(
            "PJRT_Program", code=code, code_size=len(code), format=b"mlir", format_size=4
        )
        return {
            "program": ctypes.pointer(program),
            "compile_options": self.compile_options,
            "compile_options_size": len(self.compile_options),
        }

    def compile(self, code: bytes) -> Any:
        return self.api.call("Client_Compile", client=self.handle, **self.program(code)).executable

    def run(self, loaded: Any, arguments: Sequence[Argument]) -> list[Any]:
        """Transfer the arguments, execute, and wait. Gives the results' buffers."""
        api, inputs = self.api, []
        for argument in arguments:
            done = self.upload(argument, device=self.devices[0])
            api.wait(done.done_with_host_buffer)
            inputs.append(done.buffer)
        executable = api.call("LoadedExecutable_GetExecutable", loaded_executable=loaded).executable
        count = api.call("Executable_NumOutputs", executable=executable).num_outputs
        outputs, finished = self.execute(loaded, inputs, count)
        api.wait(finished)
        return outputs

    def upload(self, argument: Argument, **destination: Any) -> Any:
        element, shape, data = argument
        if (kind := self.api.bindings.get(_TYPE_PREFIX + element)) is None:
            raise RefusalError(f"the header has no {_TYPE_PREFIX}{element}")
        return self.api.call(
            "Client_BufferFromHostBuffer",
            client=self.handle,
            data=data,
            type=kind,
            dims=int64s(shape),
            num_dims=len(shape),
            **destination,
        )

    def execute(self, loaded: Any, inputs: Sequence[Any], count: int) -> tuple[list[Any], Any]:
        """Start an execution. Gives its `count` results' buffers, and the event of its end."""
        addresses = (ctypes.cast(buffer, ctypes.c_void_p) for buffer in inputs)
        arguments = (ctypes.c_void_p * len(inputs))(*addresses)
        outputs, finished = (ctypes.c_void_p * count)(), ctypes.c_void_p()
        self.api.call(
            "LoadedExecutable_Execute",
            executable=loaded,
            options=ctypes.pointer(self.api.struct("PJRT_ExecuteOptions")),
            argument_lists=ctypes.pointer(ctypes.pointer(arguments)),
            num_devices=1,
            num_args=len(inputs),
            output_lists=ctypes.pointer(ctypes.pointer(outputs)),
            device_complete_events=ctypes.pointer(finished),
        )
        return list(outputs), finished

    def download(self, buffer: Any, path: Path) -> tuple[str, list[int], list[int]]:
        """Write a buffer's bytes to `path`. Gives its element type, shape and order of axes."""
        api = self.api
        element = api.enumerator(_TYPE_PREFIX, api.call("Buffer_ElementType", buffer=buffer).type)
        found = api.call("Buffer_Dimensions", buffer=buffer)
        shape = found.dims[: found.num_dims]
        # Some plugins convert to the layout that is asked for, and XLA's CPU plugin ignores it.
        # They agree on the buffer's own order, without tiles.
        order, is_tiled = self._layout(buffer)
        order = order or list(reversed(range(len(shape))))
        try:
            data = self._copy(buffer, self.dense_layout(order))
        except RefusalError:
            # `host_layout` is optional. Without it, the bytes come in the buffer's own layout.
            if is_tiled:
                raise
            data = self._copy(buffer, None)
        path.write_bytes(data)
        return element, shape, order

    def dense_layout(self, minor_to_major: Sequence[int]) -> Any:
        layout = self.api.struct("PJRT_Buffer_MemoryLayout")
        layout.tiled = self.api.struct(
            "PJRT_Buffer_MemoryLayout_Tiled",
            minor_to_major=int64s(minor_to_major),
            minor_to_major_size=len(minor_to_major),
        )
        return ctypes.pointer(layout)

    def _copy(self, buffer: Any, layout: Any) -> Any:
        api, source = self.api, {"src": buffer, "host_layout": layout}
        size = api.call("Buffer_ToHostBuffer", **source).dst_size
        data = ctypes.create_string_buffer(size)
        api.wait(api.call("Buffer_ToHostBuffer", **source, dst=data, dst_size=size).event)
        return data

    def _layout(self, buffer: Any) -> tuple[list[int], bool]:
        """The buffer's axes from minor to major, if the plugin says, and whether it has tiles."""
        with suppress(RefusalError):
            layout = self.api.call("Buffer_GetMemoryLayout", buffer=buffer).layout
            if layout.type == self.api.bindings["PJRT_Buffer_MemoryLayout_Type_Tiled"]:
                tiled = layout.tiled
                return tiled.minor_to_major[: tiled.minor_to_major_size], bool(tiled.num_tiles)
        return [], False


def int64s(values: Sequence[int]) -> Any:
    return (ctypes.c_int64 * len(values))(*values)
