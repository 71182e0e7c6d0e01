"""What the classes that wrap one of Kaldi's objects have in common."""

import ctypes
from typing import Any, ClassVar, TypeVar

from ._library import Handle, StrPath, command_flags, encode, lib

T = TypeVar("T", bound="Object")


def new_object(type_id: int) -> Handle:
    free = lib.chl_object_free
    return Handle(lib.chl_object_new, lambda pointer: free(pointer, type_id), type_id)


class Object:
    """An object never changes once it is made, so threads may share it. It can be pickled."""

    _TYPE: ClassVar[int]
    _handle: Handle

    def __init__(self) -> None:
        raise TypeError(f"a {type(self).__name__} comes from a file or a table: see its `read`")

    @classmethod
    def _empty(cls: type[T]) -> T:
        self = cls.__new__(cls)
        self._handle = new_object(cls._TYPE)
        return self

    @classmethod
    def _copy_of(cls: type[T], lent: Any) -> T:
        self = cls._empty()
        lib.chl_object_copy(self._handle, cls._TYPE, lent)
        return self

    @classmethod
    def read(cls: type[T], path: StrPath, *, allow_commands: bool = False) -> T:
        """Reads a binary or text file, which may be gzipped, or "archive:offset"."""
        self = cls._empty()
        lib.chl_object_read(self._handle, cls._TYPE, encode(path), command_flags(allow_commands))
        return self

    def write(self, path: StrPath, *, binary: bool = True, allow_commands: bool = False) -> None:
        """Writes a file of its own, in Kaldi's binary or text form."""
        flags = command_flags(allow_commands)
        lib.chl_object_write(encode(path), self._TYPE, self._handle, binary, flags)

    def __getstate__(self) -> bytes:
        buffer, size = ctypes.c_void_p(), ctypes.c_size_t()
        lib.chl_object_encode(ctypes.byref(buffer), ctypes.byref(size), self._TYPE, self._handle)
        try:
            return ctypes.string_at(buffer, size.value)
        finally:
            lib.chl_buffer_free(buffer)

    def __setstate__(self, state: bytes) -> None:
        self._handle = new_object(self._TYPE)
        lib.chl_object_decode(self._handle, self._TYPE, state, len(state))
