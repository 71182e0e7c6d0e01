"""chainlat/status.h"""

import ctypes
from ctypes import c_bool, c_char_p, c_int32, c_void_p

from .common import Prototypes

OK, END, INVALID, FORMAT, IO, NOMEM, LIMIT, UNSUPPORTED, DEVICE, INTERRUPTED = range(10)
ALLOW_COMMANDS = 1

LogHandler = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)
InterruptCheck = ctypes.CFUNCTYPE(c_bool, c_void_p)


PROTOTYPES: Prototypes = {
    "chl_error_message": (c_char_p,),
    "chl_version": (c_char_p,),
    "chl_set_log_handler": (None, LogHandler, c_void_p, c_int32),
    "chl_set_interrupt_check": (None, InterruptCheck, c_void_p),
}
