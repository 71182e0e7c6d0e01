"""chainlat/score.h"""

import ctypes
from ctypes import POINTER, c_int64, c_size_t, c_void_p

from .common import PointerOut, Prototypes, SizeOut, Status, fields

EDIT_CORRECT, EDIT_SUBSTITUTION, EDIT_DELETION, EDIT_INSERTION = range(4)


class EditCounts(ctypes.Structure):
    _fields_ = fields((c_int64, "substitutions deletions insertions"))


PROTOTYPES: Prototypes = {
    "chl_edits_count": (Status, POINTER(EditCounts), c_void_p, c_size_t, c_void_p, c_size_t),
    "chl_edits_align": (Status, PointerOut, SizeOut, c_void_p, c_size_t, c_void_p, c_size_t),
}
