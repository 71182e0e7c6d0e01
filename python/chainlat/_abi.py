"""The constants, structs and prototypes of include/chainlat. A test compares them with the headers.

A struct named LossCall is chl_loss_call, and a constant named END is CHL_END.
"""

import ctypes
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

OK, END, INVALID, FORMAT, IO, NOMEM, LIMIT, UNSUPPORTED, DEVICE = range(9)
ALLOW_COMMANDS = 1
TYPE_MATRIX, TYPE_VECTOR, TYPE_INTEGERS, TYPE_GRAPH, TYPE_LATTICE, TYPE_EXAMPLE = range(6)
TYPE_SUPERVISION, TYPE_DISC_SUPERVISION, TYPE_TRANSITION_MODEL = range(6, 9)
GRAPH_TROPICAL, GRAPH_LATTICE, GRAPH_COMPACT_LATTICE = range(3)
RENDER_DOT, RENDER_SVG = range(2)
BACKEND_CPU, BACKEND_CUDA, BACKEND_REFERENCE = range(1, 4)
FLOAT32, FLOAT16, BFLOAT16 = range(3)
CRITERION_MMI, CRITERION_SMBR, CRITERION_MPFE = range(3)
STORED_CONTEXT = -1
DEVICE_CPU = -1
MEMORY_POOLED = 2


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    """Reads as C does: a type, then the names of the fields that have it."""
    return [(name, kind) for kind, names in groups for name in names.split()]


class Sized(ctypes.Structure):
    """A struct that begins with its own size."""

    _fields_ = _fields((c_uint32, "size"))

    def __init__(self, **fields: Any) -> None:
        super().__init__(ctypes.sizeof(self), **fields)


class Array(ctypes.Structure):
    _fields_ = _fields((c_void_p, "data"), (c_int64, "rows cols"))


class GraphArrays(Sized):
    _fields_ = _fields(
        (c_int32, "kind num_states start"),
        (c_int64, "num_arcs num_symbols"),
        (c_void_p, "sources destinations input_labels output_labels graph_costs acoustic_costs"),
        (c_void_p, "final_graph_costs final_acoustic_costs string_offsets symbols"),
    )


class Path(Sized):
    _fields_ = _fields(
        (c_double, "graph_cost acoustic_cost"),
        (c_void_p, "words"),
        (c_size_t, "num_words"),
        (c_void_p, "alignment"),
        (c_size_t, "num_frames"),
    )


class FramePosterior(ctypes.Structure):
    _fields_ = _fields((c_int32, "frame id"), (c_float, "probability"))


class CtmWord(ctypes.Structure):
    _fields_ = _fields((c_int32, "word"), (c_float, "confidence begin end"))


class SupervisionInfo(Sized):
    _fields_ = _fields(
        (c_float, "weight"), (c_int32, "num_sequences num_frames num_pdfs"), (c_bool, "constrained")
    )


class DiscSupervisionInfo(Sized):
    _fields_ = _fields(
        (c_float, "weight"), (c_int32, "num_sequences num_frames"), (c_void_p, "alignment lattice")
    )


class ExampleInputInfo(Sized):
    _fields_ = _fields((c_char_p, "name"), (c_int32, "rows cols"), (c_void_p, "features indexes"))


class ExampleOutputInfo(Sized):
    _fields_ = _fields(
        (c_char_p, "name"),
        (c_int32, "first_frame frame_step"),
        (c_void_p, "chain discriminative deriv_weights"),
    )


class BatchShape(ctypes.Structure):
    _fields_ = _fields((c_int32, "sequences frames"), (c_int64, "numerator_cells"))


class LossConfig(Sized):
    _fields_ = _fields((c_int32, "backend cuda_device num_threads"))


class LossOptions(Sized):
    _fields_ = _fields(
        (c_float, "leaky_hmm_coefficient l2_regularize out_of_range_regularize"),
        (c_uint64, "memory_limit"),
    )


class Tensor(ctypes.Structure):
    _fields_ = _fields(
        (c_void_p, "data"), (c_int32, "type"), (c_int64, "sequence_stride frame_stride")
    )


class SequenceResult(ctypes.Structure):
    _fields_ = _fields(
        (c_double, "objective l2_term out_of_range_term weight"), (c_int32, "status frames")
    )


class LossCall(Sized):
    _fields_ = _fields(
        (BatchShape, "shape"),
        (c_void_p, "packed lengths"),
        (Tensor, "outputs derivative xent_derivative"),
        (c_void_p, "results workspace"),
        (c_size_t, "workspace_size"),
        (c_void_p, "stream"),
    )


class DiscConfig(Sized):
    _fields_ = _fields(
        (c_int32, "criterion"),
        (c_float, "acoustic_scale boost"),
        (c_bool, "drop_frames one_silence_class"),
        (c_int32, "num_threads"),
        (c_void_p, "silence_phones"),
        (c_size_t, "num_silence_phones"),
        (c_void_p, "log_priors"),
        (c_size_t, "num_log_priors"),
    )


class DiscResult(ctypes.Structure):
    _fields_ = _fields((c_double, "objective numerator weight"), (c_int32, "status"))


class LoaderConfig(Sized):
    _fields_ = _fields(
        (c_uint32, "flags"),
        (POINTER(c_char_p), "rspecifiers"),
        (c_size_t, "num_rspecifiers"),
        (c_char_p, "minibatch_size"),
        (c_size_t, "shuffle_buffer"),
        (c_uint64, "seed epoch"),
        (c_int32, "left_context right_context rank num_ranks"),
        (c_int64, "first_step step_stride"),
        (c_bool, "frame_shift apply_deriv_weights"),
    )


class Minibatch(Sized):
    _fields_ = _fields(
        (c_int64, "step"),
        (c_int32, "num_sequences num_frames frame_step left_context right_context"),
        (c_int32, "input_frames feature_dim ivector_dim"),
        (POINTER(c_char_p), "keys"),
        (c_void_p, "ivectors"),
        (c_int32, "num_pdfs"),
        (BatchShape, "shape"),
        (c_void_p, "packed"),
        (c_size_t, "packed_size"),
        (c_void_p, "discriminative deriv_weights"),
    )


class Status:
    """As a result type: a chl_status, whose failures become exceptions."""


LogHandler = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)

_pointer, _text, _int, _flags = c_void_p, c_char_p, c_int32, c_uint32
_pointer_out, _size_out = POINTER(c_void_p), POINTER(c_size_t)

# The result, then the arguments.
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    # status.h
    "chl_error_message": (_text,),
    "chl_version": (_text,),
    "chl_set_log_handler": (None, LogHandler, _pointer, _int),
    # table.h
    "chl_object_new": (Status, _pointer_out, _int),
    "chl_object_free": (None, _pointer, _int),
    "chl_object_copy": (Status, _pointer, _int, _pointer),
    "chl_object_read": (Status, _pointer, _int, _text, _flags),
    "chl_object_write": (Status, _text, _int, _pointer, c_bool, _flags),
    "chl_object_encode": (Status, _pointer_out, _size_out, _int, _pointer),
    "chl_object_decode": (Status, _pointer, _int, _pointer, c_size_t),
    "chl_buffer_free": (None, _pointer),
    "chl_array_get": (Status, POINTER(Array), _int, _pointer),
    "chl_array_set": (Status, _pointer, _int, POINTER(Array)),
    "chl_table_reader_open": (Status, _pointer_out, _text, _int, _flags),
    "chl_table_read": (Status, POINTER(_text), _pointer, _pointer),
    "chl_table_reader_close": (Status, _pointer),
    "chl_table_lookup_open": (Status, _pointer_out, _text, _int, _flags),
    "chl_table_find": (Status, _pointer_out, _pointer, _text),
    "chl_table_lookup_close": (Status, _pointer),
    "chl_table_writer_open": (Status, _pointer_out, _text, _int, _flags),
    "chl_table_write": (Status, _pointer, _text, _pointer),
    "chl_table_writer_close": (Status, _pointer),
    # graph.h
    "chl_graph_from_arrays": (Status, _pointer, POINTER(GraphArrays)),
    "chl_graph_to_arrays": (Status, POINTER(GraphArrays), _pointer),
    # lattice.h
    "chl_symbol_table_read": (Status, _pointer_out, _text, _flags),
    "chl_symbol_table_free": (None, _pointer),
    "chl_symbol_table_name": (_text, _pointer, _int),
    "chl_symbol_table_id": (_int, _pointer, _text),
    "chl_boundary_table_read": (Status, _pointer_out, _text, _flags),
    "chl_boundary_table_free": (None, _pointer),
    "chl_lattice_scale": (Status, _pointer, _pointer, c_double, c_double, c_double),
    "chl_nbest_new": (Status, _pointer_out, _pointer),
    "chl_nbest_next": (Status, POINTER(Path), _pointer),
    "chl_nbest_free": (None, _pointer),
    "chl_lattice_arc_posteriors": (Status, _pointer, POINTER(c_double), _pointer),
    "chl_lattice_frame_posteriors": (Status, _pointer_out, _size_out, _pointer, _pointer),
    "chl_lattice_ctm": (Status, _pointer_out, _size_out, _pointer, _pointer, _pointer, c_bool),
    "chl_lattice_render": (Status, _pointer_out, _pointer, _pointer, _int),
    # egs.h
    "chl_supervision_get_info": (Status, POINTER(SupervisionInfo), _pointer),
    "chl_supervision_get_graph": (_pointer, _pointer, c_size_t),
    "chl_supervision_from_graphs": (Status, _pointer, POINTER(SupervisionInfo), _pointer),
    "chl_supervision_merge": (Status, _pointer, _pointer, c_size_t),
    "chl_disc_supervision_get_info": (Status, POINTER(DiscSupervisionInfo), _pointer),
    "chl_example_get_input": (Status, POINTER(ExampleInputInfo), _pointer, c_size_t),
    "chl_example_get_output": (Status, POINTER(ExampleOutputInfo), _pointer, c_size_t),
    "chl_example_from_parts": (Status, _pointer, _pointer, c_size_t, _pointer, c_size_t),
    "chl_example_merge": (Status, _pointer, _pointer, c_size_t),
    # loader.h
    "chl_loader_new": (Status, _pointer_out, POINTER(LoaderConfig)),
    "chl_loader_free": (None, _pointer),
    "chl_loader_next": (Status, POINTER(Minibatch), _pointer),
    "chl_loader_get_features": (Status, _pointer, _pointer),
    # loss.h
    "chl_batch_new": (Status, _pointer_out, _int),
    "chl_batch_free": (None, _pointer),
    "chl_batch_add_graph": (Status, _pointer, _pointer, _int, c_float, _pointer),
    "chl_batch_add_supervision": (Status, _pointer, _pointer, _pointer),
    "chl_batch_get_shape": (BatchShape, _pointer),
    "chl_batch_pack": (Status, _pointer_out, _size_out, _pointer),
    "chl_loss_new": (Status, _pointer_out, _pointer, _int, POINTER(LossConfig)),
    "chl_loss_free": (None, _pointer),
    "chl_loss_workspace_size": (
        Status,
        _size_out,
        _pointer,
        POINTER(LossOptions),
        POINTER(BatchShape),
    ),
    "chl_loss_compute": (Status, _pointer, POINTER(LossOptions), POINTER(LossCall)),
    # discriminative.h
    "chl_disc_loss_new": (Status, _pointer_out, _pointer, POINTER(DiscConfig)),
    "chl_disc_loss_free": (None, _pointer),
    "chl_disc_loss_num_pdfs": (_int, _pointer),
    "chl_disc_loss_prepare": (Status, _pointer_out, _size_out, _pointer, _pointer),
    "chl_disc_loss_compute": (Status, POINTER(DiscResult), _pointer, _pointer, _pointer),
    # profile.h
    "chl_trace_start": (Status, _text),
    "chl_trace_stop": (Status,),
    "chl_memory_profile_start": (Status,),
    "chl_memory_profile_stop": (None,),
    "chl_memory_profile_write": (Status, _text),
    "chl_scope_open": (Status, _text),
    "chl_scope_close": (None,),
    "chl_memory_record": (Status, _text, _int, _pointer, c_uint64, c_uint64, _flags),
    "chl_memory_forget": (None, _int, _pointer),
    "chl_memory_set_pool": (Status, _text, _int, c_uint64, c_uint64),
}
