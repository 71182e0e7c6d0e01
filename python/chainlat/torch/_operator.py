"""The operator torch.ops.chainlat.chain_objective, which gives objectives and their derivative.

All memory is torch's, and all work is queued on its current stream. The operator takes detached
tensors and has no autograd formula: `_gradient.py` attaches the derivative once the GPU is at work.
"""

import ctypes
from typing import Any

import torch
from torch import Tensor

from .. import profile
from .._abi import loss as loss_abi
from ..loss import Backend, Denominator, denominators, loss_options
from . import _memory, _sampling

ELEMENT_TYPES = {
    torch.float32: loss_abi.FLOAT32,
    torch.float16: loss_abi.FLOAT16,
    torch.bfloat16: loss_abi.BFLOAT16,
}

# A row of `results` is a chl_sequence_result: four doubles, then two int32 in the room of a fifth.
OBJECTIVE, L2_TERM, OUT_OF_RANGE_TERM, WEIGHT = range(4)
STATUS_AS_INT32 = loss_abi.SequenceResult.status.offset // ctypes.sizeof(ctypes.c_int32)
_RESULT_COLUMNS = ctypes.sizeof(loss_abi.SequenceResult) // ctypes.sizeof(ctypes.c_double)

_NAME = "chainlat::chain_objective"

# torch.library.custom_op would infer this schema, but its wrappers add to the cost of every call.
torch.library.define(
    _NAME,
    "(Tensor outputs, Tensor? xent_outputs, Tensor packed, Tensor? lengths, SymInt num_cells,"
    " SymInt denominator, float leaky_hmm_coefficient, float l2_regularize,"
    " float out_of_range_regularize, int memory_limit, bool with_derivative)"
    " -> (Tensor results, Tensor derivative, Tensor posteriors)",
)


def backend_for(denominator: Denominator, device: torch.device) -> Backend:
    if device.type == "cuda":
        return denominator._backend(loss_abi.BACKEND_CUDA, cuda_device=device.index)
    if device.type == "cpu":
        return denominator._backend(loss_abi.BACKEND_CPU, num_threads=torch.get_num_threads())
    raise ValueError(f"the chain loss runs on the CPU and on CUDA, not on {device}")


def _on_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Moves a small input without waiting, which from the host needs pinned memory."""
    if tensor.device == device:
        return tensor.contiguous()
    if device.type == "cuda" and torch.cuda.is_current_stream_capturing():
        raise RuntimeError(f"a CUDA graph needs its supervision and lengths on {device} already")
    if tensor.is_cpu:
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device).contiguous()


def _view(tensor: Tensor) -> loss_abi.Tensor:
    if tensor.dim() != 3:
        return loss_abi.Tensor()
    return loss_abi.Tensor(tensor.data_ptr(), ELEMENT_TYPES[tensor.dtype], *tensor.stride()[:2])


def _allocate(
    outputs: Tensor, xent_outputs: Tensor | None, with_derivative: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """What C fills: results, derivative and posteriors. One that is not wanted is empty."""
    return (
        outputs.new_empty((outputs.shape[0], _RESULT_COLUMNS), dtype=torch.float64),
        outputs.new_empty(outputs.shape if with_derivative else (0,)),
        outputs.new_empty((0,)) if xent_outputs is None else xent_outputs.new_empty(outputs.shape),
    )


def _forward(
    outputs: Tensor,
    xent_outputs: Tensor | None,
    packed: Tensor,
    lengths: Tensor | None,
    num_cells: int,
    denominator: int,
    leaky_hmm_coefficient: float,
    l2_regularize: float,
    out_of_range_regularize: float,
    memory_limit: int,
    with_derivative: bool,
) -> tuple[Tensor, ...]:
    device = outputs.device
    graph = denominators[denominator]
    backend = backend_for(graph, device)
    if outputs.stride(2) != 1:
        outputs = outputs.contiguous()
    packed = _on_device(packed, device)
    lengths = None if lengths is None else _on_device(lengths, device)
    options = loss_options(
        leaky_hmm_coefficient, l2_regularize, out_of_range_regularize, memory_limit
    )
    shape = loss_abi.BatchShape(*outputs.shape[:2], num_cells)
    workspace_size = backend.workspace_size(options, shape)
    workspace = outputs.new_empty((workspace_size,), dtype=torch.uint8)
    results, derivative, posteriors = _allocate(outputs, xent_outputs, with_derivative)
    call = loss_abi.LossCall(
        shape=shape,
        packed=packed.data_ptr(),
        lengths=None if lengths is None else lengths.data_ptr(),
        outputs=_view(outputs),
        derivative=_view(derivative),
        xent_derivative=_view(posteriors),
        results=results.data_ptr(),
        workspace=workspace.data_ptr(),
        workspace_size=workspace_size,
        stream=torch.cuda.current_stream(device).cuda_stream if outputs.is_cuda else None,
    )
    if profile._following_memory.is_set():
        tensors = {"outputs": outputs, "supervision": packed, "workspace": workspace}
        with _memory.recorded(device, tensors | {"derivative": derivative, "xent": posteriors}):
            backend.compute(options, call)
    else:
        backend.compute(options, call)
    _sampling.show_call(graph._monitor, results, outputs, lengths is not None)
    return results, derivative, posteriors


def _forward_shapes(
    outputs: Tensor, xent_outputs: Tensor | None, *arguments: Any
) -> tuple[Tensor, ...]:
    return _allocate(outputs, xent_outputs, arguments[-1])


torch.library.impl(_NAME, "default", _forward)
torch.library.register_fake(_NAME, _forward_shapes)

chain_objective = torch.ops.chainlat.chain_objective.default
