"""Kaldi's tables, named by specifiers such as "ark:feats.ark", "ark,t:-" or "scp:feats.scp".

A plain path is an archive or, if it ends in ".scp", a list.
A specifier or scp line that names a shell command is run only if `allow_commands` is true.
"""

import ctypes
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._abi import table as table_abi
from ._library import (
    Handle,
    StrPath,
    as_floats,
    as_integers,
    as_specifier,
    check_type,
    command_flags,
    copy_array,
    encode,
    lib,
)
from ._object import Object, ObjectHandle, new_object
from .egs import Example, Supervision
from .graph import Graph
from .lattice import Lattice

T = TypeVar("T")
ObjectT = TypeVar("ObjectT", bound=Object)
TableT = TypeVar("TableT", bound="_OpenTable")


class RecordType(ABC, Generic[T]):
    """What a table holds, which its files do not say: MATRIX, LATTICE and so on."""

    def __init__(self, type_id: int) -> None:
        self._id = type_id

    @abstractmethod
    def _copy(self, lent: Any) -> T:
        """The value of a C object that stays its owner's."""

    def _adopt(self, handle: ObjectHandle) -> T:
        """The value of a C object that nobody else uses."""
        return self._copy(handle)

    @abstractmethod
    def _to_object(self, value: T) -> Handle: ...


class _ArrayType(RecordType[NDArray[Any]]):
    def _copy(self, lent: Any) -> NDArray[Any]:
        view = table_abi.Array()
        lib.chl_array_get(view, self._id, lent)
        dtype = np.int32 if self._id == table_abi.TYPE_INTEGERS else np.float32
        shape = (view.rows, view.cols) if self._id == table_abi.TYPE_MATRIX else (view.cols,)
        return copy_array(view.data, dtype, *shape)

    def _to_object(self, value: NDArray[Any]) -> Handle:
        if self._id == table_abi.TYPE_INTEGERS:
            array: NDArray[Any] = as_integers(value, "an alignment")
        else:
            array = as_floats(value, "a record", 2 if self._id == table_abi.TYPE_MATRIX else 1)
        handle = new_object(self._id)
        view = table_abi.Array(array.ctypes.data, *np.atleast_2d(array).shape)
        lib.chl_array_set(handle, self._id, view)
        return handle


class _ObjectType(RecordType[ObjectT]):
    def __init__(self, cls: type[ObjectT]) -> None:
        super().__init__(cls._TYPE)
        self._class = cls

    def _copy(self, lent: Any) -> ObjectT:
        return self._class._copy_of(lent)

    def _adopt(self, handle: ObjectHandle) -> ObjectT:
        value = self._class.__new__(self._class)
        value._handle = handle
        return value

    def _to_object(self, value: ObjectT) -> Handle:
        check_type(value, self._class)
        return value._handle


MATRIX: RecordType[NDArray[np.float32]] = _ArrayType(table_abi.TYPE_MATRIX)
VECTOR: RecordType[NDArray[np.float32]] = _ArrayType(table_abi.TYPE_VECTOR)
ALIGNMENT: RecordType[NDArray[np.int32]] = _ArrayType(table_abi.TYPE_INTEGERS)
GRAPH: RecordType[Graph] = _ObjectType(Graph)
LATTICE: RecordType[Lattice] = _ObjectType(Lattice)
SUPERVISION: RecordType[Supervision] = _ObjectType(Supervision)
EXAMPLE: RecordType[Example] = _ObjectType(Example)


def _open_arguments(
    specifier: StrPath, record_type: RecordType[Any], allow_commands: bool
) -> tuple[bytes, int, int]:
    if not isinstance(record_type, RecordType):
        raise TypeError(f"expected a record type such as chainlat.LATTICE, not {record_type!r}")
    return encode(as_specifier(specifier)), record_type._id, command_flags(allow_commands)


def read_table(
    rspecifier: StrPath, record_type: RecordType[T], *, allow_commands: bool = False
) -> Generator[tuple[str, T], None, None]:
    """Yields each key and record in turn. The table is opened when the first is asked for."""
    arguments = _open_arguments(rspecifier, record_type, allow_commands)
    reader = Handle(lib.chl_table_reader_open, lib.chl_table_reader_close, *arguments)
    key = ctypes.c_char_p()
    with reader:
        while lib.chl_table_read(key, record := new_object(record_type._id), reader):
            yield os.fsdecode(key.value or b""), record_type._adopt(record)


def write_table(
    wspecifier: StrPath,
    record_type: RecordType[T],
    records: Mapping[str, T] | Iterable[tuple[str, T]],
    *,
    allow_commands: bool = False,
) -> None:
    """Writes a mapping, or pairs of a key and a record. A key is one word."""
    with TableWriter(wspecifier, record_type, allow_commands=allow_commands) as writer:
        for key, value in records.items() if isinstance(records, Mapping) else records:
            writer[key] = value


class _OpenTable:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._lock = threading.Lock()  # Calls release the GIL, and must not overlap.

    def _open_handle(self) -> Handle:
        if not self._handle:
            raise ValueError("the table is closed")
        return self._handle

    def close(self) -> None:
        """Raises what only shows at the end, such as a full disk or a failed command."""
        with self._lock:
            self._handle.close()

    def __enter__(self: TableT) -> TableT:
        return self

    def __exit__(self, *exception: Any) -> None:
        with self._lock:
            self._handle.__exit__(*exception)


def _is_failure(error: BaseException | None) -> bool:
    if isinstance(error, SystemExit):
        return error.code not in (None, 0)
    return error is not None and not isinstance(error, GeneratorExit)


class TableWriter(_OpenTable, Generic[T]):
    """Writes a record for each `writer[key] = value`. Use it in a `with` statement.

    If an exception or Ctrl-C ends the block before `close` is called, readers refuse the table as
    unfinished. Its records are kept, and "ark,p:" reads them.
    """

    def __init__(
        self, wspecifier: StrPath, record_type: RecordType[T], *, allow_commands: bool = False
    ) -> None:
        arguments = _open_arguments(wspecifier, record_type, allow_commands)
        super().__init__(Handle(lib.chl_table_writer_open, lib.chl_table_writer_close, *arguments))
        self._type = record_type

    def __setitem__(self, key: str, value: T) -> None:
        record = self._type._to_object(value)
        with self._lock:
            lib.chl_table_write(self._open_handle(), encode(key), record)

    def __exit__(self, *exception: Any) -> None:
        if _is_failure(exception[1]):
            self._handle.free_with(lib.chl_table_writer_abandon)
        super().__exit__(*exception)


class TableLookup(_OpenTable, Generic[T]):
    """Finds records by key: `table[key]` and `key in table`."""

    __iter__ = None  # Otherwise Python would iterate by asking for table[0].

    def __init__(
        self, rspecifier: StrPath, record_type: RecordType[T], *, allow_commands: bool = False
    ) -> None:
        arguments = _open_arguments(rspecifier, record_type, allow_commands)
        super().__init__(Handle(lib.chl_table_lookup_open, lib.chl_table_lookup_close, *arguments))
        self._type = record_type

    def _find(self, key: str) -> ctypes.c_void_p:
        lent = ctypes.c_void_p()
        lib.chl_table_find(ctypes.byref(lent), self._open_handle(), encode(key))
        return lent

    def __contains__(self, key: str) -> bool:
        with self._lock:
            return bool(self._find(key))

    def __getitem__(self, key: str) -> T:
        with self._lock:
            if lent := self._find(key):
                return self._type._copy(lent)
        raise KeyError(key)
