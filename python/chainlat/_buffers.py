"""Arrays that C functions allocate for their caller."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import Handle, copy_array, lib


def take_array(call: Callable[..., Any], item: type, *arguments: Any) -> NDArray[Any]:
    """Copies and frees the array that `call` returns in its first two arguments, with its count."""
    count = ctypes.c_size_t()
    with Handle(call, lib.chl_buffer_free, count, *arguments) as buffer:
        return copy_array(buffer._as_parameter_.value, np.dtype(item), count.value)
