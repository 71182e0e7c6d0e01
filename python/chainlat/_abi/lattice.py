"""chainlat/lattice.h"""

import ctypes
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int32,
    c_size_t,
    c_uint32,
    c_void_p,
)

from .common import Opaque, PointerOut, Prototypes, Sized, SizeOut, Status, fields
from .table import Fst, TransitionModel

RENDER_DOT, RENDER_SVG = range(2)


class Path(Sized):
    _fields_ = fields(
        (c_double, "graph_cost acoustic_cost"),
        (c_void_p, "words"),
        (c_size_t, "num_words"),
        (c_void_p, "alignment"),
        (c_size_t, "num_frames"),
    )


class FramePosterior(ctypes.Structure):
    _fields_ = fields((c_int32, "frame id"), (c_float, "probability"))


class CtmWord(ctypes.Structure):
    _fields_ = fields((c_int32, "word"), (c_float, "confidence begin end"))


class TransitionInfo(ctypes.Structure):
    _fields_ = fields((c_int32, "phone pdf"))


class Determinization(Sized):
    _fields_ = fields((c_float, "beam"), (c_int32, "max_bytes"), (c_bool, "minimize"))


class BinEntry(ctypes.Structure):
    _fields_ = fields((c_int32, "bin word"), (c_float, "posterior"))


class SymbolTable(Opaque): ...


class BoundaryTable(Opaque): ...


class Nbest(Opaque): ...


DoubleOut = POINTER(c_double)

PROTOTYPES: Prototypes = {
    "chl_symbol_table_read": (Status, POINTER(SymbolTable), c_char_p, c_uint32),
    "chl_symbol_table_new": (Status, POINTER(SymbolTable), POINTER(c_char_p), c_void_p, c_size_t),
    "chl_symbol_table_free": (None, SymbolTable),
    "chl_symbol_table_name": (c_char_p, SymbolTable, c_int32),
    "chl_symbol_table_id": (c_int32, SymbolTable, c_char_p),
    "chl_symbol_table_size": (c_size_t, SymbolTable),
    "chl_symbol_table_id_at": (c_int32, SymbolTable, c_size_t),
    "chl_boundary_table_read": (Status, POINTER(BoundaryTable), c_char_p, c_uint32),
    "chl_boundary_table_free": (None, BoundaryTable),
    "chl_transition_model_num_pdfs": (c_int32, TransitionModel),
    "chl_transition_model_list": (Status, PointerOut, SizeOut, TransitionModel),
    "chl_transition_model_encode": (Status, PointerOut, SizeOut, TransitionModel),
    "chl_lattice_scale": (Status, Fst, Fst, c_double, c_double, c_double),
    "chl_lattice_prune": (Status, Fst, Fst, c_double),
    "chl_lattice_determinize_pruned": (Status, Fst, DoubleOut, Fst, POINTER(Determinization)),
    "chl_nbest_new": (Status, POINTER(Nbest), Fst),
    "chl_nbest_next": (Status, POINTER(Path), Nbest),
    "chl_nbest_free": (None, Nbest),
    "chl_lattice_arc_posteriors": (Status, c_void_p, DoubleOut, Fst),
    "chl_lattice_frame_posteriors": (Status, PointerOut, SizeOut, Fst, TransitionModel),
    "chl_lattice_ctm": (Status, PointerOut, SizeOut, Fst, TransitionModel, BoundaryTable, c_bool),
    "chl_lattice_mbr_decode": (Status, PointerOut, SizeOut, DoubleOut, Fst),
    "chl_lattice_oracle_words": (
        Status,
        PointerOut,
        SizeOut,
        Fst,
        c_void_p,
        c_size_t,
        c_void_p,
        c_size_t,
    ),
    "chl_lattice_render": (Status, PointerOut, Fst, SymbolTable, c_int32),
}
