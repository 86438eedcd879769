"""Try functions one by one, and say how each answers.

Most are called with `Objects.call` alone. Those that need more have a recipe here.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .api import EXTENSION_LIST, RefusalError, read_text
from .client import Argument, Client
from .objects import MAKERS, Objects

#: What the report calls a copy to the host that asks for a layout, as JAX's from a device does.
HOST_LAYOUT = "PJRT_Buffer_ToHostBuffer with a host_layout"
#: After these, their object is of no more use.
_USES_UP = (
    *("_Destroy", "_Delete", "_DonateWithControlDependency"),
    *("_TransferData", "_SetBufferError", "_RetrieveBuffer"),
)
#: These only start their work, and may report that they are stubs through the event in this field.
_EVENTS = {
    "Buffer_ToHostBuffer": "event",
    "Buffer_CopyRawToHost": "event",
    "AsyncHostToDeviceTransferManager_TransferData": "done_with_h2d_transfer",
}


def try_functions(
    client: Client,
    program: bytes,
    arguments: Sequence[Argument],
    names: Sequence[str],
    *,
    blind: bool,
) -> None:
    """Report on each of `names`. With `blind`, ask even those for which no object can be made."""
    api, objects = client.api, Objects(client, program, arguments)
    for name in names:
        api.say(trying=name, calling=name)
        try:
            _try(objects, name.removeprefix("PJRT_"))
            api.say(outcome=(name, "works", ""))
        except RefusalError as error:
            if error.function == name.partition(" with ")[0]:
                status = "stub" if error.code == "UNIMPLEMENTED" else "refused"
                api.say(outcome=(name, status, str(error)))
                continue
            api.say(outcome=(name, "untried", str(error)))
            if blind:
                _ask_blind(objects, name)
        except (KeyError, AttributeError) as error:
            api.say(outcome=(name, "untried", f"the header lacks {error}"))


def _try(objects: Objects, name: str) -> None:
    made = [kind for kind, (function, _) in MAKERS.items() if function == name]
    if name in _RECIPES:
        _RECIPES[name](objects)
    elif made:
        objects[made[0]]
    else:
        result = objects.call(name, uses_up=name.endswith(_USES_UP))
        if name in _EVENTS:
            _wait(objects, name, getattr(result, _EVENTS[name]))


def _ask_blind(objects: Objects, name: str) -> None:
    """A stub reads no arguments. Any other function refuses these empty ones, or crashes."""
    try:
        objects.api.call(name.removeprefix("PJRT_"), struct_size=0)
    except RefusalError as error:
        if error.code == "UNIMPLEMENTED":
            objects.api.say(outcome=(name, "stub", str(error)))


def _can_wait(objects: Objects) -> bool:
    try:
        objects.call("Event_Await")
    except RefusalError:
        return False
    return True


def _wait(objects: Objects, name: str, event: Any) -> None:
    """Wait for the work that `name` started. An error in it is that function's."""
    if _can_wait(objects):
        try:
            objects.api.wait(event)
        except RefusalError as error:
            message = str(error).replace("PJRT_Event_Await", f"PJRT_{name}", 1)
            raise RefusalError(message, f"PJRT_{name}", error.code) from None


def _initialize(objects: Objects) -> None:
    # It may be called only once, which `Client` does.
    try:
        objects["Client"]
    except RefusalError as error:
        if error.function == "PJRT_Plugin_Initialize":
            raise


def _attributes(objects: Objects) -> None:
    api, found = objects.api, objects.call("Plugin_Attributes")
    attributes = {}
    for value in found.attributes[: found.num_attributes] if found.attributes else ():
        name = read_text(value.name, value.name_size)
        match api.enumerator("PJRT_NamedValue_k", value.type):
            case "String":
                attributes[name] = read_text(value.string_value, value.value_size)
            case "Int64List":
                attributes[name] = ".".join(map(str, value.int64_array_value[: value.value_size]))
            case kind:
                attributes[name] = str(getattr(value, f"{kind.lower()}_value", "?"))
    api.say(attributes=attributes)


def _error_message(objects: Objects) -> None:
    # It returns nothing, so a stub of it does nothing.
    if not objects.call("Error_Message").message:
        name = "PJRT_Error_Message"
        raise RefusalError(f"{name} gives no message", name, "UNIMPLEMENTED")


def _on_ready(objects: Objects) -> None:
    called = threading.Event()
    # The plugin's thread is still inside the callback when the wait ends, so it must stay alive.
    objects.keep(objects.call("Event_OnReady", callback=lambda error, data: called.set()))
    called.wait()


def _event_error(objects: Objects) -> None:
    # It may be asked only of an event that is ready.
    if not (_can_wait(objects) or objects.call("Event_IsReady").is_ready):
        raise RefusalError("no event is ready")
    objects.call("Event_Error")


def _execute(objects: Objects) -> None:
    uploads = [objects.upload(argument) for argument in objects.arguments]
    inputs = [upload.buffer for upload in uploads]
    outputs, finished = objects.client.execute(objects["LoadedExecutable"], inputs, 1)
    _wait(objects, "LoadedExecutable_Execute", finished)
    for buffer in (*inputs, *outputs):
        with suppress(RefusalError):
            objects.api.call("Buffer_Destroy", buffer=buffer)


def _copy_with_layout(objects: Objects) -> None:
    started = objects.call("Buffer_ToHostBuffer", host_layout=objects.layout)
    _wait(objects, "Buffer_ToHostBuffer", started.event)


def _copy_raw_later(objects: Objects) -> None:
    name = "Buffer_CopyRawToHostFuture"
    started = objects.call(name)
    ready = objects.api.struct(
        f"PJRT_{name}_Callback_Args", callback_data=started.callback_data, dst=objects.scratch
    )
    started.future_ready_callback(ctypes.byref(ready))
    _wait(objects, name, started.event)


def _destroy_client(objects: Objects) -> None:
    for kind in ("Event", "Buffer", "Executable", "LoadedExecutable"):
        if objects.exists(kind):
            with suppress(RefusalError):
                objects.call(f"{kind}_Destroy", uses_up=True)
    objects.call("Client_Destroy")


def _load_serialized(objects: Objects) -> None:
    saved = objects.call("Executable_Serialize")
    objects.call(
        "Executable_DeserializeAndLoad",
        serialized_executable=saved.serialized_bytes,
        serialized_executable_size=saved.serialized_bytes_size,
    )


def _deserialize_topology(objects: Objects) -> Any:
    saved = objects.call("TopologyDescription_Serialize")
    return objects.call(
        "TopologyDescription_Deserialize",
        serialized_topology=saved.serialized_bytes,
        serialized_topology_size=saved.serialized_bytes_size,
    ).topology


def _create_alias(objects: Objects) -> Any:
    memory = objects["Memory"]
    return objects.call("Client_CreateAliasBuffer", memory=memory, shape_layout=objects.layout)


def _transfer_literal(objects: Objects) -> None:
    name = "AsyncHostToDeviceTransferManager_TransferLiteral"
    started = objects.call(name, uses_up=True, shape_layout=objects.layout)
    _wait(objects, name, started.done_with_h2d_transfer)


def _fulfill_alias(objects: Objects) -> None:
    alias = _create_alias(objects)
    objects.call(
        "Client_FulfillAliasBuffer",
        buffer=objects.take("Buffer"),
        fulfill_alias_buffer_cb=alias.fulfill_alias_buffer_cb,
    )


def _take_reference(objects: Objects) -> None:
    objects.call("Buffer_IncreaseExternalReferenceCount")
    with suppress(RefusalError):
        objects.call("Buffer_DecreaseExternalReferenceCount")


def _unmap(objects: Objects) -> None:
    with suppress(RefusalError):
        objects.call("Client_DmaMap")
    objects.call("Client_DmaUnmap")


def _other_device(objects: Objects) -> Any:
    return objects.client.devices[-1]


def _with(name: str, **fields: Callable[[Objects], Any]) -> dict[str, Callable[[Objects], Any]]:
    """The recipe of a function that only needs some fields computed."""
    return {
        name: lambda objects: objects.call(
            name, **{field: compute(objects) for field, compute in fields.items()}
        )
    }


def _memory(objects: Objects) -> Any:
    return objects["Memory"]


_RECIPES: dict[str, Callable[[Objects], Any]] = {
    EXTENSION_LIST: lambda o: o.api.say(extensions=list(o.api.extensions())),
    HOST_LAYOUT.removeprefix("PJRT_"): _copy_with_layout,
    "Plugin_Initialize": _initialize,
    "Plugin_Attributes": _attributes,
    "Error_Message": _error_message,
    **_with("Error_ForEachPayload", visitor=lambda o: lambda *payload: None),
    "Event_OnReady": _on_ready,
    "Event_Error": _event_error,
    "Event_Create": lambda o: o.call("Event_Create", event=None),
    **_with("Event_Set", event=lambda o: o.call("Event_Create", event=None).event),
    "Client_Destroy": _destroy_client,
    **_with("Client_LookupDevice", id=lambda o: o.call("DeviceDescription_Id").id),
    **_with(
        "Client_LookupAddressableDevice",
        local_hardware_id=lambda o: o.call("Device_LocalHardwareId").local_hardware_id,
    ),
    "Client_DefaultDeviceAssignment": lambda o: o.call(
        "Client_DefaultDeviceAssignment",
        num_replicas=1,
        num_partitions=1,
        default_assignment_size=1,
        default_assignment=ctypes.pointer(ctypes.c_int()),
    ),
    **_with(
        "Client_CreateViewOfDeviceBuffer",
        device_buffer_ptr=lambda o: (
            o.call("Buffer_OpaqueDeviceMemoryDataPointer").device_memory_ptr
        ),
        device=lambda o: o["Device"],
    ),
    **_with("Client_CreateUninitializedBuffer", memory=_memory),
    **_with("Client_CreateErrorBuffer", memory=_memory),
    "Client_CreateAliasBuffer": _create_alias,
    "Client_FulfillAliasBuffer": _fulfill_alias,
    "Client_DmaUnmap": _unmap,
    **_with("Client_Load", executable=lambda o: o.call("Compile", client=o["Client"]).executable),
    **_with("Compile", client=lambda o: o["Client"]),
    # A device that tracks nothing may give a null event.
    **_with("Device_CreateAsyncTrackingEvent"),
    "LoadedExecutable_Execute": _execute,
    **_with(
        "Executable_OptimizedProgram",
        program=lambda o: ctypes.pointer(o.api.struct("PJRT_Program")),
    ),
    "Executable_DeserializeAndLoad": _load_serialized,
    "Buffer_IsOnCpu": lambda o: o.api.say(is_on_cpu=o.call("Buffer_IsOnCpu").is_on_cpu),
    **_with("Buffer_CopyToDevice", dst_device=_other_device),
    **_with(
        "Buffer_CopyToMemory",
        dst_memory=lambda o: o.call("Device_DefaultMemory", device=_other_device(o)).memory,
    ),
    "AsyncHostToDeviceTransferManager_TransferLiteral": _transfer_literal,
    "Buffer_CopyRawToHostFuture": _copy_raw_later,
    "Buffer_IncreaseExternalReferenceCount": _take_reference,
    **_with(
        "Buffer_DecreaseExternalReferenceCount",
        buffer=lambda o: o.call("Buffer_IncreaseExternalReferenceCount").buffer,
    ),
    "TopologyDescription_Deserialize": _deserialize_topology,
    # The client's own topology is not ours to destroy.
    **_with("TopologyDescription_Destroy", topology=_deserialize_topology),
    **_with(
        "TopologyDescription_MakeCanonicalShapeForMemorySpace",
        memory_space_kind_id=lambda o: o.call("Memory_Kind_Id").kind_id,
    ),
}
