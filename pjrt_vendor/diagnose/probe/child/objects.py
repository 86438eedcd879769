"""Real objects and arguments with which to call any function of the API."""

import ctypes
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .api import RefusalError
from .client import Argument, Client, int64s


class Objects:
    """One object of each kind, made at first use. A kind is a type's name without `PJRT_`."""

    def __init__(self, client: Client, program: bytes, arguments: Sequence[Argument]) -> None:
        self.api, self.client = client.api, client
        self.program, self.arguments = program, arguments
        self._made: dict[str, Any] = {}
        self._kept: list[object] = []
        element, shape, data = arguments[0]
        #: Where copies go and come from. It outlives every transfer, whether or not one waits.
        self.scratch = ctypes.create_string_buffer(data, 1 << 16)
        element_type = self.api.bindings[f"PJRT_Buffer_Type_{element}"]
        self.shape = {"dims": int64s(shape), "num_dims": len(shape), "element_type": element_type}
        self.layout = client.dense_layout(range(len(shape))[::-1])
        #: Inputs, by the names that the API gives them everywhere. In an output they do no harm.
        self._inputs = {
            **self.shape,
            **{f"shape_{field}": value for field, value in self.shape.items()},
            **client.program(program),
            **dict.fromkeys(("data", "dst"), self.scratch),
            **dict.fromkeys(("size", "dst_size", "transfer_size"), len(data)),
            "is_last_transfer": True,
            "error_code": self.api.bindings["PJRT_Error_Code_CANCELLED"],
        }

    def __getitem__(self, kind: str) -> Any:
        if kind not in self._made:
            try:
                self._made[kind] = self._make(kind)
            except RefusalError as error:
                self._made[kind] = error
        if isinstance(made := self._made[kind], RefusalError):
            raise made
        return made

    def take(self, kind: str) -> Any:
        """The object, for a call that uses it up. The next use makes another."""
        self[kind]
        return self._made.pop(kind)

    def keep(self, value: object) -> None:
        """Keep something alive that the plugin may still use."""
        self._kept.append(value)

    def exists(self, kind: str) -> bool:
        return not isinstance(self._made.get(kind, RefusalError("")), RefusalError)

    def call(self, name: str, /, *, uses_up: bool = False, **fields: Any) -> Any:
        """Call `PJRT_<name>`, with sensible values in the fields that are not given."""
        if f"PJRT_{name}" not in self.api.presence:
            raise RefusalError(f"the header lacks PJRT_{name}")
        # The first two are `struct_size` and `extension_start`.
        declared = self.api.bindings[f"PJRT_{name}_Args"]._fields_[2:]
        for position, (field, kind) in enumerate(declared):
            target = getattr(getattr(kind, "_type_", None), "__name__", "").removeprefix("PJRT_")
            if field in fields:
                continue
            if position == 0 and target and target != "NamedValue" and target[0].isupper():
                fields[field] = self.take(target) if uses_up else self[target]
            elif field in self._inputs:
                fields[field] = self._inputs[field]
        return self.api.call(name, **fields)

    def upload(self, argument: Argument) -> Any:
        """Transfer an array as frameworks do: to a memory, if the plugin has any."""
        destination = {"device": self["Device"]}
        with suppress(RefusalError):
            destination = {"memory": self["Memory"]}
        return self.client.upload(argument, **destination)

    def _make(self, kind: str) -> Any:
        if kind not in MAKERS:
            raise RefusalError(f"there is no way to make a PJRT_{kind}")
        function, make = MAKERS[kind]
        if not (made := make(self)):
            name = function and f"PJRT_{function}"
            raise RefusalError(f"{name or 'the plugin'} gives no PJRT_{kind}", name)
        return made


def _provoke_error(objects: Objects) -> Any:
    api, name = objects.api, "PJRT_Client_LookupDevice"
    arguments = api.struct(f"{name}_Args", client=objects["Client"], id=2**31 - 1)
    return api.presence[name] == "present" and api.error_of(name, None, arguments)


def _transfer_manager(objects: Objects) -> Any:
    shape = ctypes.pointer(objects.api.struct("PJRT_ShapeSpec", **objects.shape))
    return objects.call(
        "Client_CreateBuffersForAsyncHostToDevice",
        shape_specs=shape,
        num_shape_specs=1,
        memory=objects["Memory"],
    ).transfer_manager


def _output(function: str, field: str, **fields: Any) -> tuple[str, Callable[[Objects], Any]]:
    return function, lambda objects: getattr(objects.call(function, **fields), field)


#: For each kind of object, the function that is to blame if there is none, and how to make one.
MAKERS: dict[str, tuple[str | None, Callable[[Objects], Any]]] = {
    "Client": ("Client_Create", lambda objects: objects.client.handle),
    "Device": ("Client_AddressableDevices", lambda objects: objects.client.devices[0]),
    "DeviceDescription": _output("Device_GetDescription", "device_description"),
    "Memory": _output("Device_DefaultMemory", "memory"),
    "TopologyDescription": _output("Client_TopologyDescription", "topology"),
    "Buffer": (
        "Client_BufferFromHostBuffer",
        lambda objects: objects.upload(objects.arguments[0]).buffer,
    ),
    "LoadedExecutable": _output("Client_Compile", "executable"),
    "Executable": _output("LoadedExecutable_GetExecutable", "executable"),
    "ExecuteContext": _output("ExecuteContext_Create", "context", context=None),
    "Event": _output("Buffer_ReadyEvent", "event"),
    "Error": (None, _provoke_error),
    "AsyncHostToDeviceTransferManager": (
        "Client_CreateBuffersForAsyncHostToDevice",
        _transfer_manager,
    ),
    "AsyncTrackingEvent": _output("Device_CreateAsyncTrackingEvent", "event"),
}
