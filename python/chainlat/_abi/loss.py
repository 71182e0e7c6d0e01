"""chainlat/loss.h"""

import ctypes
from ctypes import POINTER, c_double, c_float, c_int32, c_int64, c_size_t, c_uint64, c_void_p

from .common import Opaque, PointerOut, Prototypes, Sized, SizeOut, Status, fields
from .table import Fst, Supervision

BACKEND_CPU, BACKEND_CUDA, BACKEND_REFERENCE = range(1, 4)
FLOAT32, FLOAT16, BFLOAT16 = range(3)


class Batch(Opaque): ...


class Loss(Opaque): ...


class BatchShape(ctypes.Structure):
    _fields_ = fields((c_int32, "sequences frames"), (c_int64, "numerator_cells"))


class LossConfig(Sized):
    _fields_ = fields((c_int32, "backend cuda_device num_threads exact"))


class LossOptions(Sized):
    _fields_ = fields(
        (c_float, "leaky_hmm_coefficient l2_regularize out_of_range_regularize"),
        (c_uint64, "memory_limit"),
    )


class Tensor(ctypes.Structure):
    _fields_ = fields(
        (c_void_p, "data"), (c_int32, "type"), (c_int64, "sequence_stride frame_stride")
    )


class SequenceResult(ctypes.Structure):
    _fields_ = fields(
        (c_double, "objective l2_term out_of_range_term weight"), (c_int32, "status frames")
    )


class LossCall(Sized):
    _fields_ = fields(
        (BatchShape, "shape"),
        (c_void_p, "packed lengths"),
        (Tensor, "outputs derivative xent_derivative"),
        (c_void_p, "results workspace"),
        (c_size_t, "workspace_size"),
        (c_void_p, "stream"),
    )


PROTOTYPES: Prototypes = {
    "chl_batch_new": (Status, POINTER(Batch), c_int32),
    "chl_batch_free": (None, Batch),
    "chl_batch_add_graph": (Status, Batch, Fst, c_int32, c_float, c_void_p),
    "chl_batch_add_supervision": (Status, Batch, Supervision, c_void_p),
    "chl_batch_get_shape": (BatchShape, Batch),
    "chl_batch_pack": (Status, PointerOut, SizeOut, Batch),
    "chl_loss_new": (Status, POINTER(Loss), Fst, c_int32, POINTER(LossConfig)),
    "chl_loss_free": (None, Loss),
    "chl_loss_workspace_size": (
        Status,
        SizeOut,
        Loss,
        POINTER(LossOptions),
        POINTER(BatchShape),
    ),
    "chl_loss_compute": (Status, Loss, POINTER(LossOptions), POINTER(LossCall)),
}
