"""One call of the C library's CTC loss, on torch's memory and current stream.

A small loss takes less time to compute than this module takes to start it. So it makes no view,
copy or call of torch's that it can avoid, and gives C packed bytes, which ctypes need not convert.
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
from .._library import Handle, check_status, lib
from ..errors import InvalidError

Lengths = Tensor | Sequence[int] | int

ELEMENT_TYPES = {
    torch.float32: loss_abi.FLOAT32,
    torch.float16: loss_abi.FLOAT16,
    torch.bfloat16: loss_abi.BFLOAT16,
    torch.float64: ctc_abi.FLOAT64,
}
_WIDTHS = {torch.int32: 4, torch.int64: 8}

# A chl_tensor, and a chl_ctc_call: its sizes, log_probs, the integers and the loss, and then the
# workspace and the stream.
_TENSOR = struct.Struct("Piqq")
_CALL = struct.Struct("I5iI" + _TENSOR.format + 3 * "Pii" + "qqP" + "PNP")
_LOG_PROBS, _WORKSPACE, _WORKSPACE_SIZE, _STREAM = slice(7, 11), -3, -2, -1

# On the CPU, a workspace of up to this many bytes is not worth making a tensor for, nor trimming.
_SMALL = 1 << 14
_ONE_BYTE = array("B", [0])

_workspace_size = lib.unchecked("chl_ctc_workspace_size")
_forward = lib.unchecked("chl_ctc_forward")
_backward = lib.unchecked("chl_ctc_backward")

# The fields of a chl_ctc_integers, and then the object that owns their memory.
_Integers = tuple[int, int, bool, "Tensor | array[int]"]

# After log_probs: targets, input_lengths, target_lengths, blank, CHL_REDUCE_* and CHL_CTC_* flags.
Arguments = tuple[Tensor, Lengths, Lengths, int, int, int]


class ArgumentError(InvalidError, RuntimeError):
    """Also a RuntimeError, which is what torch's own loss raises."""


@functools.cache
def _backend(kind: int, cuda_device: int, num_threads: int) -> Handle:
    config = loss_abi.LossConfig(backend=kind, cuda_device=cuda_device, num_threads=num_threads)
    return Handle(lib.chl_ctc_new, lib.chl_ctc_free, config)


def loss_type(log_probs: Tensor) -> torch.dtype:
    return torch.float64 if log_probs.dtype is torch.float64 else torch.float32


def _raise(status: int) -> None:
    try:
        check_status(status)
    except InvalidError as error:
        raise ArgumentError(*error.args) from None


def _read_tensor(tensor: Tensor, log_probs: Tensor) -> _Integers:
    """As int32 or int64, contiguous, on the host or on the device of `log_probs`."""
    on_device = not tensor.is_cpu
    if on_device and tensor.device != log_probs.device:
        tensor, on_device = tensor.to(log_probs.device), log_probs.is_cuda
    if (width := _WIDTHS.get(tensor.dtype)) is None:
        tensor, width = tensor.long(), 8
    if not tensor.is_contiguous():
        tensor = tensor.contiguous()
    return tensor.data_ptr(), width, on_device, tensor


def _read_lengths(lengths: Lengths, name: str, sequences: int, log_probs: Tensor) -> _Integers:
    if isinstance(lengths, Tensor):
        if lengths.dtype.is_floating_point:
            raise ArgumentError(f"{name} must be integers, not {lengths.dtype}")
        integers, count = _read_tensor(lengths, log_probs), lengths.numel()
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

    __slots__ = ("_backend", "_fields", "_small_workspace")

    def forward(self, log_probs: Tensor, arguments: Arguments) -> tuple[Tensor, Tensor | None]:
        """Returns the loss, and the workspace unless it is small."""
        targets, input_lengths, target_lengths, blank, reduction, flags = arguments
        shape, is_cpu = log_probs.shape, log_probs.is_cpu
        is_batched = len(shape) == 3
        frames, sequences, classes = shape if is_batched else (shape[0], 1, shape[1])
        if is_cpu:
            self._backend, stream = _backend(loss_abi.BACKEND_CPU, 0, torch.get_num_threads()), 0
        elif log_probs.is_cuda:
            self._backend = _backend(loss_abi.BACKEND_CUDA, log_probs.get_device(), 0)
            stream = torch._C._cuda_getCurrentRawStream(log_probs.get_device())
        else:
            raise ArgumentError(
                f"the CTC loss runs on the CPU and on CUDA, not on {log_probs.device}"
            )
        if frames | sequences | classes >= 2**31 or not 0 <= blank < classes:
            raise ArgumentError(f"blank is {blank}, but log_probs has shape {tuple(shape)}")

        frame_counts = _read_lengths(input_lengths, "input_lengths", sequences, log_probs)
        label_counts = _read_lengths(target_lengths, "target_lengths", sequences, log_probs)
        labels = _read_tensor(targets, log_probs)
        target_shape = targets.shape
        if len(target_shape) != 1 and (len(target_shape) != 2 or target_shape[0] != sequences):
            raise ArgumentError(
                f"targets has shape {tuple(target_shape)}, but must be concatenated or have a row "
                f"for each of {sequences} sequence(s)"
            )
        num_labels = width = target_shape[-1]
        if is_batched and len(target_shape) == 1:
            flags |= ctc_abi.CTC_CONCATENATED
        elif frames * sequences * width > _SMALL if is_cpu else not label_counts[2]:
            num_labels = _needed_width(width, label_counts)

        loss_shape = (sequences,) if is_batched and reduction == ctc_abi.REDUCE_NONE else ()
        element_type, strides = ELEMENT_TYPES[log_probs.dtype], log_probs.stride()
        if element_type == loss_abi.FLOAT32:  # Naming a type takes time.
            loss = log_probs.new_empty(loss_shape)
        else:
            loss = log_probs.new_empty(loss_shape, dtype=loss_type(log_probs))
        # fmt: off
        self._fields = fields = [
            _CALL.size, frames, sequences, classes, blank, reduction, flags,
            log_probs.data_ptr(), element_type, strides[-2], strides[0],
            frame_counts[0], frame_counts[1], frame_counts[2],
            label_counts[0], label_counts[1], label_counts[2],
            labels[0], labels[1], labels[2],
            num_labels, width, loss.data_ptr(), 0, 0, stream,
        ]
        # fmt: on
        backend, answer = self._backend._as_parameter_, ctypes.c_size_t()
        if status := _workspace_size(ctypes.byref(answer), backend, _CALL.pack(*fields)):
            _raise(status)
        fields[_WORKSPACE_SIZE] = size = answer.value
        if is_cpu and size <= _SMALL:
            workspace, self._small_workspace = None, _ONE_BYTE * (size + 15)
            fields[_WORKSPACE] = (self._small_workspace.buffer_info()[0] + 15) & ~15
        else:
            workspace = log_probs.new_empty(size, dtype=torch.uint8)
            fields[_WORKSPACE] = workspace.data_ptr()
        if status := _forward(backend, _CALL.pack(*fields)):
            _raise(status)
        return loss, workspace

    def backward(
        self, log_probs: Tensor, workspace: Tensor | None, loss_gradient: Tensor | None
    ) -> Tensor:
        """The tensors may have moved since `forward`, as autograd's hooks can offload them."""
        fields, element_type, strides = (
            self._fields,
            ELEMENT_TYPES[log_probs.dtype],
            log_probs.stride(),
        )
        fields[_LOG_PROBS] = log_probs.data_ptr(), element_type, strides[-2], strides[0]
        if workspace is not None:
            fields[_WORKSPACE] = workspace.data_ptr()
            if workspace.is_cuda:
                fields[_STREAM] = torch._C._cuda_getCurrentRawStream(log_probs.get_device())
        gradient = empty_gradient(log_probs)
        strides = gradient.stride()
        address, stride = None, 0
        if loss_gradient is not None:
            address = loss_gradient.data_ptr()
            stride = loss_gradient.stride(0) if loss_gradient.dim() else 0
        if status := _backward(
            _TENSOR.pack(gradient.data_ptr(), element_type, strides[-2], strides[0]),
            self._backend._as_parameter_,
            _CALL.pack(*fields),
            ctypes.c_void_p(address),
            ctypes.c_int64(stride),
        ):
            check_status(status)
        return gradient


def empty_gradient(log_probs: Tensor) -> Tensor:
    """In the layout of `log_probs` if that is dense, which saves later steps a copy."""
    gradient = torch.empty_like(log_probs)
    return gradient if gradient.stride()[-1] == 1 else log_probs.new_empty(log_probs.shape)
