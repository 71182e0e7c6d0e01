"""chainlat/discriminative.h"""

import ctypes
from ctypes import POINTER, c_bool, c_double, c_float, c_int32, c_size_t, c_void_p

from .common import Opaque, PointerOut, Prototypes, Sized, SizeOut, Status, fields
from .table import DiscSupervision, TransitionModel

CRITERION_MMI, CRITERION_SMBR, CRITERION_MPFE = range(3)


class DiscLoss(Opaque): ...


class DiscConfig(Sized):
    _fields_ = fields(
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
    _fields_ = fields((c_double, "objective numerator weight"), (c_int32, "status"))


PROTOTYPES: Prototypes = {
    "chl_disc_loss_new": (Status, POINTER(DiscLoss), TransitionModel, POINTER(DiscConfig)),
    "chl_disc_loss_free": (None, DiscLoss),
    "chl_disc_loss_num_pdfs": (c_int32, DiscLoss),
    "chl_disc_loss_prepare": (Status, PointerOut, SizeOut, DiscLoss, DiscSupervision),
    "chl_disc_loss_compute": (Status, POINTER(DiscResult), c_void_p, DiscLoss, c_void_p),
}
