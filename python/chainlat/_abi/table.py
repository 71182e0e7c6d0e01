"""chainlat/table.h"""

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_void_p

from .common import Opaque, PointerOut, Prototypes, SizeOut, Status, fields

TYPE_MATRIX, TYPE_VECTOR, TYPE_INTEGERS, TYPE_GRAPH, TYPE_LATTICE, TYPE_EXAMPLE = range(6)
TYPE_SUPERVISION, TYPE_DISC_SUPERVISION, TYPE_TRANSITION_MODEL = range(6, 9)


class FloatMatrix(Opaque): ...


class FloatVector(Opaque): ...


class IntVector(Opaque): ...


class Fst(Opaque): ...


class Example(Opaque): ...


class Supervision(Opaque): ...


class DiscSupervision(Opaque): ...


class TransitionModel(Opaque): ...


class TableReader(Opaque): ...


class TableLookup(Opaque): ...


class TableWriter(Opaque): ...


POINTER_TYPES: dict[int, type[Opaque]] = {
    TYPE_MATRIX: FloatMatrix,
    TYPE_VECTOR: FloatVector,
    TYPE_INTEGERS: IntVector,
    TYPE_GRAPH: Fst,
    TYPE_LATTICE: Fst,
    TYPE_EXAMPLE: Example,
    TYPE_SUPERVISION: Supervision,
    TYPE_DISC_SUPERVISION: DiscSupervision,
    TYPE_TRANSITION_MODEL: TransitionModel,
}


class Array(ctypes.Structure):
    _fields_ = fields((c_void_p, "data"), (c_int64, "rows cols"))


PROTOTYPES: Prototypes = {
    "chl_object_new": (Status, PointerOut, c_int32),
    "chl_object_free": (None, c_void_p, c_int32),
    "chl_object_copy": (Status, c_void_p, c_int32, c_void_p),
    "chl_object_read": (Status, c_void_p, c_int32, c_char_p, c_uint32),
    "chl_object_write": (Status, c_char_p, c_int32, c_void_p, c_bool, c_uint32),
    "chl_object_encode": (Status, PointerOut, SizeOut, c_int32, c_void_p),
    "chl_object_decode": (Status, c_void_p, c_int32, c_void_p, c_size_t),
    "chl_buffer_free": (None, c_void_p),
    "chl_array_get": (Status, POINTER(Array), c_int32, c_void_p),
    "chl_array_set": (Status, c_void_p, c_int32, POINTER(Array)),
    "chl_table_reader_open": (Status, POINTER(TableReader), c_char_p, c_int32, c_uint32),
    "chl_table_read": (Status, POINTER(c_char_p), c_void_p, TableReader),
    "chl_table_reader_close": (Status, TableReader),
    "chl_table_lookup_open": (Status, POINTER(TableLookup), c_char_p, c_int32, c_uint32),
    "chl_table_find": (Status, PointerOut, TableLookup, c_char_p),
    "chl_table_lookup_close": (Status, TableLookup),
    "chl_table_writer_open": (Status, POINTER(TableWriter), c_char_p, c_int32, c_uint32),
    "chl_table_write": (Status, TableWriter, c_char_p, c_void_p),
    "chl_table_writer_close": (Status, TableWriter),
    "chl_table_writer_abandon": (Status, TableWriter),
}
