"""chainlat/status.h"""

import ctypes
from ctypes import c_char_p, c_int32, c_void_p

from .common import Prototypes

OK, END, INVALID, FORMAT, IO, NOMEM, LIMIT, UNSUPPORTED, DEVICE = range(9)
ALLOW_COMMANDS = 1

LogHandler = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)


PROTOTYPES: Prototypes = {
    "chl_error_message": (c_char_p,),
    "chl_version": (c_char_p,),
    "chl_set_log_handler": (None, LogHandler, c_void_p, c_int32),
}
