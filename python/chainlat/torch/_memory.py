"""Shows torch's memory in chainlat's memory profile."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from .. import profile
from .._abi import profile as profile_abi
from .._library import lib


@contextmanager
def recorded(device: torch.device, tensors: dict[str, Tensor]) -> Iterator[None]:
    """Names the blocks of `tensors`, and on a GPU also states all that torch's allocator holds."""
    ordinal, flags = profile_abi.DEVICE_CPU, 0
    if device.type == "cuda":
        ordinal, flags = device.index, profile_abi.MEMORY_POOLED
        in_use, reserved = torch.cuda.memory_allocated(device), torch.cuda.memory_reserved(device)
        lib.chl_memory_set_pool(b"torch", ordinal, in_use, reserved)
        profile._pooled_devices.add(ordinal)
    blocks = {name: tensor.untyped_storage() for name, tensor in tensors.items() if tensor.numel()}
    try:
        for name, block in blocks.items():
            label, size = f"torch:{name}".encode(), block.nbytes()
            lib.chl_memory_record(label, ordinal, block.data_ptr(), size, size, flags)
        yield
    finally:
        for block in blocks.values():
            lib.chl_memory_forget(ordinal, block.data_ptr())
