"""Stand-ins for torchaudio's `forced_align` and `merge_tokens`."""

import ctypes
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from .. import errors
from .._abi import align as align_abi
from .._abi import loss as loss_abi
from .._library import Handle, as_integer, lib
from ..loss import SequenceStatus


@cache
def _aligner(device: torch.device) -> Handle:
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"log_probs must be on the CPU or on CUDA, not on {device}")
    backend = loss_abi.BACKEND_CUDA if device.type == "cuda" else loss_abi.BACKEND_CPU
    return Handle(lib.chl_ctc_aligner_new, lib.chl_ctc_aligner_free, backend, device.index or 0)


def _integers(values: Tensor, name: str, dims: int, log_probs: Tensor) -> Tensor:
    if values.dim() != dims or len(values) != len(log_probs):
        wanted = f"{dims} dimension(s), the first of size {len(log_probs)}"
        raise ValueError(f"{name} must have {wanted}, but has shape {tuple(values.shape)}")
    if values.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{name} must be int32 or int64, not {values.dtype}")
    if values.dtype == torch.int64:
        values = values.clamp(-1, 2**31 - 1)  # What is out of range must stay so.
    return values.to(log_probs.device, torch.int32).contiguous()


def _explain(
    status: int, log_probs: Tensor, targets: Tensor, frames: int, length: int, blank: int
) -> errors.Error:
    longest, columns = log_probs.shape
    if not (0 <= frames <= longest and 0 <= length <= len(targets)):
        sizes = f"{longest} frames and {len(targets)} targets"
        return errors.InvalidError(f"its lengths, {frames} and {length}, do not fit {sizes}")
    if status == SequenceStatus.BAD_SHAPE:
        wrong = next(t for t in targets[:length].tolist() if t == blank or not 0 <= t < columns)
        fault = "the blank" if wrong == blank else f"not one of the {columns} columns"
        return errors.InvalidError(f"the target {wrong} is {fault}")
    if status == SequenceStatus.NOT_FINITE:
        return errors.InvalidError("its log-probabilities have a NaN or infinity")
    needed = length + int((targets[:length].diff() == 0).sum())
    if needed > frames:  # torchaudio raises a RuntimeError, which this is too.
        return errors.LimitError(f"its {length} targets need {needed} frames, but it has {frames}")
    return errors.InvalidError("every path has a probability of zero")


def forced_align(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | None = None,
    target_lengths: Tensor | None = None,
    blank: int = 0,
    *,
    check: bool = True,
) -> tuple[Tensor, Tensor]:
    """The best CTC path of each sequence, as torchaudio's, but for a whole padded batch.

    Args:
        log_probs: [sequences, frames, columns], on the CPU or on CUDA. Sums are in float32.
        targets: [sequences, targets]. Padding may hold anything.
        input_lengths: By default all the frames.
        target_lengths: By default all the targets.
        check: Raise if a sequence cannot be aligned. Otherwise its labels are -1 and its scores
            minus infinity, and on CUDA the host does not wait for the result.

    Returns:
        Each frame's label and its log-probability, both [sequences, frames]. After a sequence's
        end they are the blank and 0.
    """
    if log_probs.dim() != 3 or not log_probs.is_floating_point():
        given = f"{log_probs.dtype} {tuple(log_probs.shape)}"
        raise ValueError(f"log_probs must be real [sequences, frames, columns], not {given}")
    device, aligner = log_probs.device, _aligner(log_probs.device)
    values = log_probs.detach().float()
    values = values if values.stride(2) == 1 else values.contiguous()
    tokens = _integers(targets, "targets", 2, values)
    lengths = {
        name: _integers(given, name, 1, values)
        for name, given in {
            "input_lengths": input_lengths,
            "target_lengths": target_lengths,
        }.items()
        if given is not None
    }
    sequences, frames, columns = (as_integer(size, "log_probs' shape") for size in values.shape)
    labels = torch.empty(sequences, frames, dtype=torch.int32, device=device)
    scores = torch.empty(sequences, frames, dtype=torch.float32, device=device)
    statuses = torch.empty(sequences, dtype=torch.int32, device=device)
    arrays = {"targets": tokens, "labels": labels, "scores": scores, "statuses": statuses} | lengths
    call = align_abi.CtcAlignCall(
        sequences=sequences,
        frames=frames,
        columns=columns,
        target_width=as_integer(tokens.shape[1], "the targets' shape"),
        blank=as_integer(blank, "blank"),
        log_probs=loss_abi.Tensor(values.data_ptr(), loss_abi.FLOAT32, *values.stride()[:2]),
        stream=torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else None,
        **{name: array.data_ptr() for name, array in arrays.items()},
    )
    lib.chl_ctc_align_workspace_size(size := ctypes.c_size_t(), aligner, call)
    workspace = torch.empty(size.value, dtype=torch.uint8, device=device)
    call.workspace, call.workspace_size = workspace.data_ptr(), size.value
    lib.chl_ctc_align(aligner, call)
    results = labels.to(targets.dtype), scores.to(log_probs.dtype)
    for index, status in enumerate(statuses.tolist() if check else ()):
        if status != SequenceStatus.OK:
            used = frames if input_lengths is None else int(input_lengths[index])
            length = tokens.shape[1] if target_lengths is None else int(target_lengths[index])
            error = _explain(status, values[index], targets[index], used, length, blank)
            raise type(error)(f"sequence {index}: {error}")
    return results


@dataclass
class TokenSpan:
    """Frames [start, end) of one token, and the mean of their scores."""

    token: int
    start: int
    end: int
    score: float

    def __len__(self) -> int:
        return self.end - self.start


def merge_tokens(tokens: Tensor, scores: Tensor, blank: int = 0) -> list[TokenSpan]:
    """Joins the runs of one sequence's labels, and drops its blanks."""
    if tokens.dim() != 1 or tokens.shape != scores.shape:
        shapes = f"{tuple(tokens.shape)} and {tuple(scores.shape)}"
        raise ValueError(f"tokens and scores must both be [frames], not {shapes}")
    runs, counts = torch.unique_consecutive(tokens.cpu(), return_counts=True)
    values, ends = scores.tolist(), counts.cumsum(0).tolist()
    return [
        TokenSpan(token, end - count, end, sum(values[end - count : end]) / count)
        for token, count, end in zip(runs.tolist(), counts.tolist(), ends, strict=True)
        if token != blank
    ]
