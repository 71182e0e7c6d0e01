"""What the classes that wrap one of Kaldi's objects have in common."""

import ctypes
from typing import Any, ClassVar, TypeVar

from ._abi.common import Opaque
from ._abi.table import POINTER_TYPES
from ._library import Handle, StrPath, command_flags, encode, lib

T = TypeVar("T", bound="Object")


class ObjectHandle(Handle):
    """An object of table.h. Its methods are the typed forms of the chl_object functions."""

    def __init__(self, type_id: int) -> None:
        self._type_id = type_id
        free = lib.chl_object_free
        super().__init__(lib.chl_object_new, lambda pointer: free(pointer, type_id), type_id)

    def _pointer_type(self, make: object = None) -> type[Opaque]:
        return POINTER_TYPES[self._type_id]

    def assign(self, other: Any) -> None:
        lib.chl_object_copy(self, self._type_id, self._pointer_type().from_param(other))

    def read(self, path: StrPath, allow_commands: bool) -> None:
        lib.chl_object_read(self, self._type_id, encode(path), command_flags(allow_commands))

    def write(self, path: StrPath, binary: bool, allow_commands: bool) -> None:
        flags = command_flags(allow_commands)
        lib.chl_object_write(encode(path), self._type_id, self, binary, flags)

    def to_bytes(self) -> bytes:
        buffer, size = ctypes.c_void_p(), ctypes.c_size_t()
        lib.chl_object_encode(ctypes.byref(buffer), ctypes.byref(size), self._type_id, self)
        try:
            return ctypes.string_at(buffer, size.value)
        finally:
            lib.chl_buffer_free(buffer)

    def from_bytes(self, data: bytes) -> None:
        lib.chl_object_decode(self, self._type_id, data, len(data))


def new_object(type_id: int) -> ObjectHandle:
    return ObjectHandle(type_id)


class Object:
    """An object never changes once it is made, so threads may share it. It can be pickled."""

    _TYPE: ClassVar[int]
    _handle: ObjectHandle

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
        self._handle.assign(lent)
        return self

    @classmethod
    def read(cls: type[T], path: StrPath, *, allow_commands: bool = False) -> T:
        """Reads a binary or text file, which may be gzipped, or "archive:offset"."""
        self = cls._empty()
        self._handle.read(path, allow_commands)
        return self

    def write(self, path: StrPath, *, binary: bool = True, allow_commands: bool = False) -> None:
        """Writes a file of its own, in Kaldi's binary or text form."""
        self._handle.write(path, binary, allow_commands)

    def __getstate__(self) -> bytes:
        return self._handle.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._handle = new_object(self._TYPE)
        self._handle.from_bytes(state)
