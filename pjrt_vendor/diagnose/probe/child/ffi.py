"""Register an FFI handler at the header's version, and call it from a program."""

import ctypes
from typing import Any

from .api import RefusalError
from .client import Client

_PROGRAM = """
func.func @main() -> tensor<f32> {
  %%0 = "stablehlo.custom_call"() {call_target_name = "%s", api_version = 4 : i32,
      backend_config = {}, has_side_effect = true} : () -> tensor<f32>
  return %%0 : tensor<f32>
}
"""
#: How many versions past the header's to try, in case it is the plugin that is newer.
_NEWER_TRIED = 3


class Handler:
    """What `XLA_FFI_DEFINE_HANDLER` compiles to. It touches no buffer, so it suits any device."""

    def __init__(self, bindings: dict[str, Any], minor: int) -> None:
        self._bindings, self._version = bindings, (bindings["XLA_FFI_API_MAJOR"], minor)
        #: The plugin's own FFI version, known once it has called the handler.
        self.called_by: tuple[int, int] | None = None
        self.pointer = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(self._answer)

    def _answer(self, address: int) -> None:
        bindings = self._bindings
        frame = bindings["XLA_FFI_CallFrame"].from_address(address)
        extension = frame.extension_start
        # To register a handler, XLA calls it with a question about its version.
        if extension and extension.contents.type == bindings["XLA_FFI_Extension_Metadata"]:
            question = ctypes.cast(
                extension, ctypes.POINTER(bindings["XLA_FFI_Metadata_Extension"])
            )
            version = question.contents.metadata.contents.api_version
            version.struct_size = bindings["XLA_FFI_Api_Version_STRUCT_SIZE"]
            version.major_version, version.minor_version = self._version
        else:
            version = frame.api.contents.api_version
            self.called_by = (version.major_version, version.minor_version)


def try_ffi(client: Client) -> None:
    """Say whether the plugin calls a handler of the header's version, or else of another."""
    api, bindings = client.api, client.api.bindings
    ours = bindings["XLA_FFI_API_MINOR"]
    api.say(ffi_version=(bindings["XLA_FFI_API_MAJOR"], ours))
    if not (register := _register_function(client)):
        return
    # A plugin drops the error with which it rejects a version, so look for one that works.
    handlers = [Handler(bindings, minor) for minor in range(ours + 1 + _NEWER_TRIED)]
    refusals = []
    for minor in sorted(range(len(handlers)), key=lambda minor: abs(minor - ours)):
        try:
            _call(client, register, f"pjrt_vendor_{minor}", handlers[minor])
        except RefusalError as error:
            refusals.append(error)
        else:
            api.say(accepted=minor == ours, plugin_ffi_version=handlers[minor].called_by)
            return
    raise refusals[0]


def _register_function(client: Client) -> Any:
    """Null or None if the plugin has no FFI extension, or one from before `register_handler`."""
    api = client.api
    if not (address := api.extensions().get("FFI")):
        return None
    kind = api.bindings["PJRT_FFI_Extension"]
    size = api.bindings["PJRT_Extension_Base"].from_address(address).struct_size
    return kind.register_handler.offset < size and kind.from_address(address).register_handler


def _call(client: Client, register: Any, name: str, handler: Handler) -> None:
    api, platform = client.api, client.platform().encode()
    arguments = api.struct(
        "PJRT_FFI_Register_Handler_Args",
        target_name=name.encode(),
        target_name_size=len(name),
        handler=handler.pointer,
        platform_name=platform,
        platform_name_size=len(platform),
    )
    # Older versions of the extension also register untyped handlers, and need to be told.
    if hasattr(arguments, "api_version"):
        arguments.api_version = 1
    api.invoke("PJRT_FFI_Register_Handler", register, arguments)
    client.run(client.compile((_PROGRAM % name).encode()), [])
    if not handler.called_by:
        raise RefusalError("the program ran, but the handler was never called")
