"""chainlat/profile.h"""

from ctypes import c_char_p, c_int32, c_uint32, c_uint64, c_void_p

from .common import Prototypes, Status

DEVICE_CPU = -1
MEMORY_POOLED = 2


PROTOTYPES: Prototypes = {
    "chl_trace_start": (Status, c_char_p),
    "chl_trace_stop": (Status,),
    "chl_memory_profile_start": (Status,),
    "chl_memory_profile_stop": (None,),
    "chl_memory_profile_write": (Status, c_char_p),
    "chl_scope_open": (Status, c_char_p),
    "chl_scope_close": (None,),
    "chl_memory_record": (Status, c_char_p, c_int32, c_void_p, c_uint64, c_uint64, c_uint32),
    "chl_memory_forget": (None, c_int32, c_void_p),
    "chl_memory_set_pool": (Status, c_char_p, c_int32, c_uint64, c_uint64),
}
