"""chainlat/ctc.h"""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_size_t, c_uint32, c_void_p

from .common import Opaque, Prototypes, Sized, SizeOut, Status, fields
from .loss import LossConfig, Tensor

FLOAT64 = 3
REDUCE_NONE, REDUCE_MEAN, REDUCE_SUM = range(3)
CTC_CONCATENATED, CTC_ZERO_INFINITY, CTC_LOSS_ONLY = 1, 2, 4


class Ctc(Opaque): ...


class CtcIntegers(ctypes.Structure):
    _fields_ = fields((c_void_p, "data"), (c_int32, "width on_device"))


class CtcCall(Sized):
    _fields_ = fields(
        (c_int32, "frames sequences classes blank reduction"),
        (c_uint32, "flags"),
        (Tensor, "log_probs"),
        (CtcIntegers, "input_lengths target_lengths targets"),
        (c_int64, "num_labels target_stride"),
        (c_void_p, "loss workspace"),
        (c_size_t, "workspace_size"),
        (c_void_p, "stream"),
    )


PROTOTYPES: Prototypes = {
    "chl_ctc_new": (Status, POINTER(Ctc), POINTER(LossConfig)),
    "chl_ctc_free": (None, Ctc),
    "chl_ctc_workspace_size": (Status, SizeOut, Ctc, POINTER(CtcCall)),
    "chl_ctc_forward": (Status, Ctc, POINTER(CtcCall)),
    "chl_ctc_backward": (Status, POINTER(Tensor), Ctc, POINTER(CtcCall), c_void_p, c_int64),
}
