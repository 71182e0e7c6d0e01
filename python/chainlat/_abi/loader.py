"""chainlat/loader.h"""

from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)

from .common import Opaque, Prototypes, Sized, Status, fields
from .loss import BatchShape
from .table import DiscSupervision

STORED_CONTEXT = -1


class Loader(Opaque): ...


class LoaderConfig(Sized):
    _fields_ = fields(
        (c_uint32, "flags"),
        (POINTER(c_char_p), "rspecifiers"),
        (c_size_t, "num_rspecifiers"),
        (c_char_p, "minibatch_size"),
        (c_size_t, "shuffle_buffer"),
        (c_uint64, "seed epoch"),
        (c_int32, "left_context right_context rank num_ranks"),
        (c_int64, "first_step step_stride"),
        (c_bool, "frame_shift apply_deriv_weights"),
        (c_char_p, "index_folder"),
    )


class Minibatch(Sized):
    _fields_ = fields(
        (c_int64, "step"),
        (c_int32, "num_sequences num_frames frame_step left_context right_context"),
        (c_int32, "input_frames feature_dim ivector_dim"),
        (POINTER(c_char_p), "keys"),
        (c_void_p, "ivectors"),
        (c_int32, "num_pdfs"),
        (BatchShape, "shape"),
        (c_void_p, "packed"),
        (c_size_t, "packed_size"),
        (DiscSupervision, "discriminative"),
        (c_void_p, "deriv_weights"),
    )


PROTOTYPES: Prototypes = {
    "chl_loader_new": (Status, POINTER(Loader), POINTER(LoaderConfig)),
    "chl_loader_free": (None, Loader),
    "chl_loader_next": (Status, POINTER(Minibatch), Loader),
    "chl_loader_get_features": (Status, c_void_p, Loader),
}
