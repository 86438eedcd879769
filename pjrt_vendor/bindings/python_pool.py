"""The descriptor pool of these modules, apart from protobuf's default one.

That lets them load beside another copy of the same protos, of any version.
"""

from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

POOL = descriptor_pool.DescriptorPool()


def load(serialized: bytes, module: dict[str, Any]) -> None:
    """Add one file to the pool, and all that it declares to the module's globals."""
    file = module["DESCRIPTOR"] = POOL.AddSerializedFile(serialized)
    for name, enum in file.enum_types_by_name.items():
        module[name] = EnumTypeWrapper(enum)
        module.update((value.name, value.number) for value in enum.values)
    for name, message in file.message_types_by_name.items():
        module[name] = _message_class(message, module["__name__"], name)
    for name, extension in file.extensions_by_name.items():
        module[name] = extension
        module[f"{name.upper()}_FIELD_NUMBER"] = extension.number


def _message_class(message: Any, module_name: str, qualified_name: str) -> Any:
    cls: Any = message_factory.GetMessageClass(message)
    cls.__module__, cls.__qualname__, cls.__reduce__ = module_name, qualified_name, _reduce
    if message.full_name == "google.protobuf.Any":
        cls.__eq__ = _same_any
    for name, nested in message.nested_types_by_name.items():
        setattr(cls, name, _message_class(nested, module_name, f"{qualified_name}.{name}"))
    return cls


def _reduce(message: Any) -> tuple[Any, ...]:
    # Protobuf's own looks for a nested message's class in the default pool.
    return type(message), (), message.__getstate__()


def _same_any(one: Any, other: Any) -> bool:
    # The pure-Python runtime's own unpacks both through the default pool.
    return type(one) is type(other) and (one.type_url, one.value) == (other.type_url, other.value)
