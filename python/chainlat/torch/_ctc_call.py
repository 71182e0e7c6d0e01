"""One call of the C library's CTC loss, on torch's memory and current stream.

A small loss takes the GPU less time than this module takes the host, so it makes no view, copy or
call of torch's that it can avoid.
"""

import ctypes
import functools
import struct
from array import array
from collections.abc import Sequence

import torch
from torch import Tensor

from .._abi import ctc as ctc_abi
from .._abi import loss as loss_abi
from .._library import Handle, lib
from ..errors import InvalidError

Lengths = Tensor | Sequence[int] | int

ELEMENT_TYPES = {
    torch.float32: loss_abi.FLOAT32,
    torch.float16: loss_abi.FLOAT16,
    torch.bfloat16: loss_abi.BFLOAT16,
    torch.float64: ctc_abi.FLOAT64,
}
_WIDTHS = {torch.int32: 4, torch.int64: 8}

# The fields of a chl_ctc_call, flattened: packing them is faster than making nested structures.
_CALL = struct.Struct("I5iI" + "Piqq" + 3 * "Pii" + "qqPPNP")

# The fields of a chl_ctc_integers, and then the object that owns their memory.
_Integers = tuple[int, int, bool, "Tensor | array[int]"]


class ArgumentError(InvalidError, RuntimeError):
    """Also a RuntimeError, which is what torch's own loss raises."""


@functools.cache
def _backend(kind: int, cuda_device: int, num_threads: int) -> Handle:
    config = loss_abi.LossConfig(backend=kind, cuda_device=cuda_device, num_threads=num_threads)
    return Handle(lib.chl_ctc_new, lib.chl_ctc_free, config)


def loss_type(log_probs: Tensor) -> torch.dtype:
    return torch.float64 if log_probs.dtype is torch.float64 else torch.float32


def _view(tensor: Tensor) -> loss_abi.Tensor:
    strides = tensor.stride()
    return loss_abi.Tensor(tensor.data_ptr(), ELEMENT_TYPES[tensor.dtype], strides[-2], strides[0])


def _read_tensor(tensor: Tensor, device: torch.device) -> _Integers:
    """As int32 or int64, on the host or on `device`, with no gaps in the last dimension."""
    on_device = not tensor.is_cpu
    if on_device and tensor.device != device:
        tensor, on_device = tensor.to(device), device.type == "cuda"
    if (width := _WIDTHS.get(tensor.dtype)) is None:
        tensor, width = tensor.long(), 8
    if not tensor.is_contiguous():
        tensor = tensor.contiguous()
    return tensor.data_ptr(), width, on_device, tensor


def _read_lengths(lengths: Lengths, name: str, sequences: int, device: torch.device) -> _Integers:
    if isinstance(lengths, Tensor):
        if lengths.is_floating_point():
            raise ArgumentError(f"{name} must be integers, not {lengths.dtype}")
        integers, count = _read_tensor(lengths, device), lengths.numel()
    else:
        try:
            values = array("q", (lengths,) if isinstance(lengths, int) else lengths)
        except (TypeError, OverflowError) as error:
            raise TypeError(f"{name} must be a tensor or a sequence of integers: {error}") from None
        integers, count = (values.buffer_info()[0], 8, False, values), len(values)
    if count != sequences:
        raise ArgumentError(f"{name} has {count} entries for {sequences} sequence(s)")
    return integers


def _needed_width(width: int, target_lengths: _Integers) -> int:
    """Padding that no target reaches needs no workspace. C reports lengths that are wrong."""
    lengths = target_lengths[3]
    values = (lengths.flatten() if isinstance(lengths, Tensor) else lengths).tolist()
    return min(width, max(values)) if values and min(values) >= 0 else width


class Call:
    """Computes the loss in `forward`, and keeps what `backward` needs but the tensors.

    `log_probs` has 2 or 3 dimensions, of which the last is contiguous.
    """

    __slots__ = ("_backend", "_call")

    def forward(
        self,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Lengths,
        target_lengths: Lengths,
        blank: int,
        reduction: int,
        flags: int,
    ) -> tuple[Tensor, Tensor]:
        """Returns the loss and the workspace."""
        device, shape = log_probs.device, log_probs.shape
        is_batched = len(shape) == 3
        sequences = shape[1] if is_batched else 1
        if log_probs.is_cuda:
            self._backend = _backend(loss_abi.BACKEND_CUDA, device.index, 0)
            stream = torch._C._cuda_getCurrentRawStream(device.index)
        elif log_probs.is_cpu:
            self._backend, stream = _backend(loss_abi.BACKEND_CPU, 0, torch.get_num_threads()), 0
        else:
            raise ArgumentError(f"the CTC loss runs on the CPU and on CUDA, not on {device}")
        if max(shape) >= 2**31 or not 0 <= blank < shape[-1]:
            raise ArgumentError(f"blank is {blank}, but log_probs has shape {tuple(shape)}")

        frame_counts = _read_lengths(input_lengths, "input_lengths", sequences, device)
        label_counts = _read_lengths(target_lengths, "target_lengths", sequences, device)
        labels = _read_tensor(targets, device)
        target_shape = targets.shape
        if len(target_shape) != 1 and (len(target_shape) != 2 or target_shape[0] != sequences):
            raise ArgumentError(
                f"targets has shape {tuple(target_shape)}, but must be concatenated or have a row "
                f"for each of {sequences} sequence(s)"
            )
        num_labels = width = target_shape[-1]
        if is_batched and len(target_shape) == 1:
            flags |= ctc_abi.CTC_CONCATENATED
        elif not label_counts[2]:
            num_labels = _needed_width(width, label_counts)

        loss_shape = (sequences,) if is_batched and reduction == ctc_abi.REDUCE_NONE else ()
        loss = torch.empty(loss_shape, dtype=loss_type(log_probs), device=device)
        strides = log_probs.stride()
        fields = _CALL.pack(
            *(_CALL.size, shape[0], sequences, shape[-1], blank, reduction, flags),
            *(log_probs.data_ptr(), ELEMENT_TYPES[log_probs.dtype], strides[-2], strides[0]),
            *frame_counts[:3],
            *label_counts[:3],
            *labels[:3],
            *(num_labels, width, loss.data_ptr(), 0, 0, stream),
        )
        self._call = call = ctc_abi.CtcCall.from_buffer_copy(fields)
        size = ctypes.c_size_t()
        try:
            lib.chl_ctc_workspace_size(size, self._backend, call)
            workspace = torch.empty(size.value, dtype=torch.uint8, device=device)
            call.workspace, call.workspace_size = workspace.data_ptr(), size.value
            lib.chl_ctc_forward(self._backend, call)
        except InvalidError as error:
            raise ArgumentError(*error.args) from None
        return loss, workspace

    def backward(
        self, log_probs: Tensor, workspace: Tensor, loss_gradient: Tensor | None
    ) -> Tensor:
        """The tensors may have moved since `forward`, as autograd's hooks can offload them."""
        call = self._call
        call.log_probs, call.workspace = _view(log_probs), workspace.data_ptr()
        if log_probs.is_cuda:
            call.stream = torch._C._cuda_getCurrentRawStream(log_probs.get_device())
        gradient = empty_gradient(log_probs)
        address, stride = None, 0
        if loss_gradient is not None:
            address = loss_gradient.data_ptr()
            stride = loss_gradient.stride(0) if loss_gradient.dim() else 0
        lib.chl_ctc_backward(_view(gradient), self._backend, call, address, stride)
        return gradient


def empty_gradient(log_probs: Tensor) -> Tensor:
    """In the layout of `log_probs` if that is dense, which saves later steps a copy."""
    gradient = torch.empty_like(log_probs)
    return gradient if gradient.stride(-1) == 1 else log_probs.new_empty(log_probs.shape)
