"""Shows calls of the operator to their denominator's MistakeMonitor, with no wait for a GPU."""

import numpy as np
import torch
from torch import Tensor

from .._abi import loss as loss_abi
from .._mistakes import MistakeMonitor

_RESULT = np.dtype(loss_abi.SequenceResult)


def _inspect(monitor: MistakeMonitor, results: Tensor, row: Tensor, frames: int | None) -> None:
    monitor.inspect(results.numpy().copy().view(_RESULT)[:, 0], row.float().numpy(), frames)


def show_call(monitor: MistakeMonitor, results: Tensor, outputs: Tensor, has_lengths: bool) -> None:
    """A GPU's sample is copied in the background, and inspected by a later call once it is here."""
    if outputs.is_cuda and torch.cuda.is_current_stream_capturing():
        return
    if (pending := monitor.pending) is not None and pending[0].query():
        monitor.pending = None
        _inspect(monitor, *pending[1:])
    del pending  # Frees its pinned memory for the next sample.
    if not monitor.count_call():
        return
    frames = None if has_lengths else outputs.shape[1]
    if outputs.is_cpu:
        _inspect(monitor, results, outputs[0, 0], frames)
        return
    copies = [tensor.to("cpu", non_blocking=True) for tensor in (results, outputs[0, 0])]
    monitor.pending = (torch.cuda.current_stream(outputs.device).record_event(), *copies, frames)
