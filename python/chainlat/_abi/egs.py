"""chainlat/egs.h"""

from ctypes import POINTER, c_bool, c_char_p, c_float, c_int32, c_size_t, c_void_p

from .common import Opaque, Prototypes, Sized, Status, fields
from .table import DiscSupervision, Example, Fst, Supervision


class NumeratorNormalizer(Opaque): ...


class SupervisionInfo(Sized):
    _fields_ = fields(
        (c_float, "weight"), (c_int32, "num_sequences num_frames num_pdfs"), (c_bool, "constrained")
    )


class DiscSupervisionInfo(Sized):
    _fields_ = fields(
        (c_float, "weight"),
        (c_int32, "num_sequences num_frames"),
        (c_void_p, "alignment"),
        (Fst, "lattice"),
    )


class ExampleInputInfo(Sized):
    _fields_ = fields((c_char_p, "name"), (c_int32, "rows cols"), (c_void_p, "features indexes"))


class ExampleOutputInfo(Sized):
    _fields_ = fields(
        (c_char_p, "name"),
        (c_int32, "first_frame frame_step"),
        (Supervision, "chain"),
        (DiscSupervision, "discriminative"),
        (c_void_p, "deriv_weights"),
    )


PROTOTYPES: Prototypes = {
    "chl_supervision_get_info": (Status, POINTER(SupervisionInfo), Supervision),
    "chl_supervision_get_graph": (Fst, Supervision, c_size_t),
    "chl_supervision_from_graphs": (Status, Supervision, POINTER(SupervisionInfo), POINTER(Fst)),
    "chl_supervision_merge": (Status, Supervision, POINTER(Supervision), c_size_t),
    "chl_numerator_normalizer_new": (Status, POINTER(NumeratorNormalizer), Fst, c_bool),
    "chl_numerator_normalizer_free": (None, NumeratorNormalizer),
    "chl_numerator_normalize": (Status, Fst, Fst, NumeratorNormalizer),
    "chl_supervision_normalize": (Status, Supervision, Supervision, NumeratorNormalizer),
    "chl_disc_supervision_get_info": (Status, POINTER(DiscSupervisionInfo), DiscSupervision),
    "chl_example_get_input": (Status, POINTER(ExampleInputInfo), Example, c_size_t),
    "chl_example_get_output": (Status, POINTER(ExampleOutputInfo), Example, c_size_t),
    "chl_example_from_parts": (Status, Example, c_void_p, c_size_t, c_void_p, c_size_t),
    "chl_example_merge": (Status, Example, POINTER(Example), c_size_t),
}
