"""Where time and memory go. One trace and one memory profile can run at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ._library import StrPath, encode, lib

__all__ = ["memory", "scope", "trace"]

# Shared with chainlat.torch: whether to report its memory, and the GPUs whose pools it has stated.
_following_memory = threading.Event()
_pooled_devices: set[int] = set()


@contextmanager
def trace(path: StrPath) -> Iterator[None]:
    """Writes ranges, GPU times and memory over time to `path`, for Perfetto."""
    lib.chl_trace_start(encode(path))
    try:
        yield
    finally:
        lib.chl_trace_stop()


@contextmanager
def memory(path: StrPath) -> Iterator[None]:
    """Writes what was live at each device's peak to `path`, as CSV, even after an exception.

    While it runs, `chainlat.torch.ChainLoss` adds the share of torch's allocator at every call.
    """
    lib.chl_memory_profile_start()
    _following_memory.set()
    try:
        yield
    finally:
        _following_memory.clear()
        try:
            lib.chl_memory_profile_write(encode(path))
        finally:
            lib.chl_memory_profile_stop()
            while _pooled_devices:
                lib.chl_memory_set_pool(b"torch", _pooled_devices.pop(), 0, 0)


@contextmanager
def scope(name: str) -> Iterator[None]:
    """A range in NVTX and in the trace. What is allocated inside it gets its name as a prefix."""
    lib.chl_scope_open(encode(name))
    try:
        yield
    finally:
        lib.chl_scope_close()
