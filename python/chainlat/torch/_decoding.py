"""Feeding searches from outputs on a GPU, on torch's stream and with its allocator."""

import contextlib
import ctypes
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import profile
from .._abi import decoder as decoder_abi
from .._library import Handle, as_integer, lib
from .._outputs import frame_counts, is_batch_shape
from .._search import Search
from . import _memory
from ._operator import ELEMENT_TYPES


def _stream_of(device: torch.device) -> int:
    return int(torch.cuda.current_stream(device).cuda_stream)


class CudaOutputs:
    """Where each utterance's frames lie. Only a list, or an unusual type or layout, is copied."""

    def __init__(self, outputs: Tensor | Sequence[Tensor], lengths: Any) -> None:
        if isinstance(outputs, Tensor):
            self.is_batch = is_batch_shape(outputs.shape)
            self.values = _usable(outputs if self.is_batch else outputs[None])
            frames = [self.values.shape[1]] * len(self.values)
            starts = np.arange(len(frames)) * self.values.stride(0)
        else:
            if any(matrix.ndim != 2 for matrix in outputs):
                raise ValueError("expected a list of outputs of [frames, columns]")
            self.is_batch = True
            self.values = _usable(torch.cat(list(outputs)))
            frames = [len(matrix) for matrix in outputs]
            starts = np.cumsum([0, *frames[:-1]]) * self.values.stride(0)
        self.addresses = self.values.data_ptr() + starts * self.values.element_size()
        as_integer(max(frames, default=0), "the number of frames")
        self.lengths = np.array(frame_counts(lengths, frames), np.int32)

    def __len__(self) -> int:
        return len(self.lengths)


def _usable(values: Tensor) -> Tensor:
    values = values.detach()
    values = values if values.dtype in ELEMENT_TYPES else values.float()
    return values if values.stride(-1) == 1 else values.contiguous()


class CudaDecoder:
    """A decoder's graph, or its lexicon and LM, on one GPU. Calls take turns."""

    def __init__(self, decoder: Handle, device: torch.device) -> None:
        self._decoder = decoder  # Borrowed by C.
        self._handle = Handle(
            lib.chl_cuda_decoder_new, lib.chl_cuda_decoder_free, decoder, device.index or 0
        )
        self._lock = threading.Lock()

    def feed(
        self,
        searches: Sequence[Search],
        outputs: CudaOutputs,
        *,
        finish: bool,
        threads: int,
        memory_limit: int | None,
    ) -> list[str | None]:
        """Gives, for each search, why its outputs were refused."""
        if memory_limit is not None and memory_limit <= 0:
            raise ValueError(f"memory_limit must be positive, not {memory_limit}")
        values = outputs.values
        handles = np.array([search.address for search in searches], np.uintp)
        refusals = (ctypes.c_char_p * len(searches))()
        batch = decoder_abi.SearchBatch(
            count=len(searches),
            searches=handles.ctypes.data,
            outputs=outputs.addresses.ctypes.data,
            lengths=outputs.lengths.ctypes.data,
            refusals=ctypes.addressof(refusals),
            type=ELEMENT_TYPES[values.dtype],
            columns=as_integer(values.shape[-1], "the number of columns"),
            frame_stride=values.stride(-2),
            finish=finish,
            memory_limit=min(memory_limit or 0, 1 << 62),
            num_threads=as_integer(threads, "threads"),
            stream=_stream_of(values.device),
        )
        with self._lock:
            lib.chl_cuda_decoder_workspace_size(size := ctypes.c_size_t(), self._handle, batch)
            workspace = values.new_empty(size.value, dtype=torch.uint8)
            batch.workspace, batch.workspace_size = workspace.data_ptr(), size.value
            with contextlib.ExitStack() as stack:
                if profile._following_memory.is_set():
                    blocks = {"outputs": values, "workspace": workspace}
                    stack.enter_context(_memory.recorded(values.device, blocks))
                lib.chl_cuda_decoder_feed(self._handle, batch)
        return [None if text is None else text.decode() for text in refusals]
