"""What decoding and aligning a batch on a GPU both take from torch."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .. import profile
from . import _memory
from ._operator import ELEMENT_TYPES


def stream_of(device: torch.device) -> int:
    return int(torch.cuda.current_stream(device).cuda_stream)


def usable(values: Tensor) -> Tensor:
    """In a type and a layout that the kernels read."""
    values = values.detach()
    values = values if values.dtype in ELEMENT_TYPES else values.float()
    return values if values.stride(-1) == 1 else values.contiguous()


@contextlib.contextmanager
def on_device_of(values: Tensor, batch: Any, workspace_size: int) -> Iterator[None]:
    """Gives a C batch torch's current stream, and a workspace that lasts for the block."""
    workspace = values.new_empty(workspace_size, dtype=torch.uint8)
    batch.workspace, batch.workspace_size = workspace.data_ptr(), workspace_size
    batch.stream = stream_of(values.device)
    if profile._following_memory.is_set():
        with _memory.recorded(values.device, {"outputs": values, "workspace": workspace}):
            yield
    else:
        yield
