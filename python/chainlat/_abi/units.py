"""chainlat/units.h"""

from ctypes import POINTER, c_bool, c_char_p, c_int32, c_int64, c_size_t, c_uint32

from .common import Opaque, Prototypes, Sized, Status, fields
from .loss import Batch
from .table import Fst

TOPOLOGY_BIPHONE, TOPOLOGY_MONOPHONE, TOPOLOGY_CTC, TOPOLOGY_KALDI = range(4)
NO_UNIT_LM = -1

Texts = POINTER(c_char_p)


class Units(Opaque): ...


class UnitsConfig(Sized):
    _fields_ = fields(
        (c_uint32, "flags"),
        (c_int32, "topology lm_order"),
        (c_char_p, "lexicon"),
        (Texts, "entries"),
        (c_size_t, "num_entries"),
        (Texts, "tokens"),
        (c_size_t, "num_tokens"),
        (c_char_p, "blank"),
        (c_bool, "no_silence"),
        (c_char_p, "silence tree model phones denominator"),
    )


class UnitsInfo(Sized):
    _fields_ = fields(
        (c_int32, "topology num_units num_outputs"),
        (c_int64, "num_words num_unknown_words"),
        (Fst, "denominator"),
        (c_bool, "exact"),
    )


PROTOTYPES: Prototypes = {
    "chl_units_from_tokens": (Status, POINTER(Units), Texts, c_size_t, c_char_p),
    "chl_units_from_tokens_file": (Status, POINTER(Units), c_char_p, c_char_p, c_uint32),
    "chl_units_set_lexicon": (Status, Units, c_char_p, c_uint32),
    "chl_units_from_transcripts": (Status, POINTER(Units), Texts, c_size_t, POINTER(UnitsConfig)),
    "chl_units_save": (Status, c_char_p, Units),
    "chl_units_load": (Status, POINTER(Units), c_char_p),
    "chl_estimate_lm": (Status, c_char_p, Texts, c_size_t, c_int32, c_uint32),
    "chl_units_free": (None, Units),
    "chl_units_get_info": (Status, POINTER(UnitsInfo), Units),
    "chl_units_name": (c_char_p, Units, c_int32),
    "chl_units_numerator": (
        Status,
        Fst,
        POINTER(c_int32),
        POINTER(c_int32),
        Units,
        c_char_p,
    ),
    "chl_batch_reset": (None, Batch),
}
