"""The building blocks of the declarations."""

import ctypes
from typing import Any

Prototypes = dict[str, tuple[Any, ...]]
"""Each function's result, then its arguments."""

PointerOut = ctypes.POINTER(ctypes.c_void_p)
SizeOut = ctypes.POINTER(ctypes.c_size_t)


def fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    """Reads as C does: a type, then the names of the fields that have it."""
    return [(name, kind) for kind, names in groups for name in names.split()]


class Sized(ctypes.Structure):
    """A struct that begins with its own size."""

    _fields_ = fields((ctypes.c_uint32, "size"))

    def __init__(self, **values: Any) -> None:
        super().__init__(ctypes.sizeof(self), **values)


class Opaque(ctypes.c_void_p):
    """A pointer to an opaque C type, each of which has a subclass: `class Loader(Opaque)`.

    As an argument type it refuses a pointer to any other. A bare address has no type, and passes.
    """

    @classmethod
    def from_param(cls, value: Any) -> Any:
        pointer = getattr(value, "_as_parameter_", value)
        if isinstance(pointer, Opaque) and not isinstance(pointer, cls):
            raise TypeError(f"expected a handle of {cls.__name__}, not {type(pointer).__name__}")
        return ctypes.c_void_p.from_param(pointer)


class Status:
    """As a result type: a chl_status, whose failures become exceptions."""
