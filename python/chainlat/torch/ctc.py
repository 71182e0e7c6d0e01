"""A replacement for torch's CTC loss.

An ordinary call goes straight to the C library. Tracers and transforms cannot follow that, so under
them the same work is done by the operator torch.ops.chainlat.ctc_losses.
"""

from typing import Any, NoReturn

import torch
from torch import Tensor

from .._abi import ctc as ctc_abi
from ._ctc_call import (
    ELEMENT_TYPES,
    ArgumentError,
    Arguments,
    Call,
    Lengths,
    empty_gradient,
    loss_type,
)

_REDUCTIONS = {"none": ctc_abi.REDUCE_NONE, "mean": ctc_abi.REDUCE_MEAN, "sum": ctc_abi.REDUCE_SUM}


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """The CTC loss, with the arguments and meaning of `torch.nn.functional.ctc_loss`.

    Args:
        log_probs: `[frames, sequences, classes]`, or `[frames, classes]`, from a log-softmax.
        targets: `[sequences, labels]` with padding, or all the labels concatenated. The blank is
            not a label.
        input_lengths: The frames of each sequence, as a tensor or a sequence of integers.
        target_lengths: Its labels, likewise.
        blank: The class of the blank.
        reduction: "none", "sum", or "mean": the mean of each loss over its number of labels.
        zero_infinity: Gives a sequence that cannot be aligned a loss and a gradient of zero.

    The result is float32, or float64 if `log_probs` is, and has the same bits on every run. The
    call never waits for the GPU, so a bad length or label that is on the GPU raises no error: its
    sequence gets a loss of NaN and a gradient of zero.
    """
    if reduction not in _REDUCTIONS:
        raise ValueError(f"{reduction} is not a valid value for reduction")
    if not isinstance(log_probs, Tensor) or not isinstance(targets, Tensor):
        raise TypeError("log_probs and targets must be tensors")
    strides = log_probs.stride()
    if len(strides) not in (2, 3) or log_probs.dtype not in ELEMENT_TYPES:
        raise ArgumentError(
            "log_probs must be floating-point [frames, sequences, classes] or [frames, classes], "
            f"but is {log_probs.dtype} {list(log_probs.shape)}"
        )
    needs_gradient = log_probs.requires_grad and torch.is_grad_enabled()
    flags = ctc_abi.CTC_ZERO_INFINITY if zero_infinity else 0
    if not needs_gradient:
        flags |= ctc_abi.CTC_LOSS_ONLY
    if strides[-1] != 1:
        log_probs = log_probs.contiguous()
    arguments = (targets, input_lengths, target_lengths, blank, _REDUCTIONS[reduction], flags)
    if _is_traced(log_probs):
        return _traced_loss(log_probs, arguments)
    if needs_gradient:
        return _Loss.apply(log_probs, arguments)  # type: ignore[no-any-return]
    return Call().forward(log_probs, arguments)[0]


class CTCLoss(torch.nn.CTCLoss):
    """`torch.nn.CTCLoss`, computed by `ctc_loss`."""

    def forward(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths
    ) -> Tensor:
        options = (self.blank, self.reduction, self.zero_infinity)
        return ctc_loss(log_probs, targets, input_lengths, target_lengths, *options)


class _Loss(torch.autograd.Function):
    """The gradient is written in the backward pass, already scaled, so float16 rounds it once."""

    @staticmethod
    def forward(ctx: Any, log_probs: Tensor, arguments: Arguments) -> Tensor:
        ctx.call = call = Call()
        loss, workspace = call.forward(log_probs, arguments)
        ctx.save_for_backward(log_probs, workspace)
        return loss

    @staticmethod
    def backward(ctx: Any, loss_gradient: Tensor) -> tuple[Tensor, None]:
        log_probs, workspace = ctx.saved_tensors
        gradient = ctx.call.backward(log_probs, workspace, loss_gradient)
        if torch.is_grad_enabled():
            gradient = _Final.apply(gradient, log_probs, loss_gradient)
        return gradient, None


class _Final(torch.autograd.Function):
    """Passes a gradient on, and refuses to differentiate it by what it came from."""

    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: Tensor, *_sources: Tensor) -> Tensor:
        return gradient.view_as(gradient)

    @staticmethod
    def setup_context(*_: Any) -> None:
        pass

    @staticmethod
    def backward(*_: Any) -> NoReturn:
        raise NotImplementedError("the CTC loss has no second derivative")


def _is_traced(log_probs: Tensor) -> bool:
    return (
        torch.compiler.is_compiling()
        or type(log_probs) not in (Tensor, torch.nn.Parameter)
        or log_probs.is_meta
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._get_tracing_state() is not None
    )


def _traced_loss(log_probs: Tensor, arguments: Arguments) -> Tensor:
    targets, input_lengths, target_lengths, blank, reduction, flags = arguments
    frames, labels = (
        lengths if isinstance(lengths, Tensor) else torch.tensor(lengths)
        for lengths in (input_lengths, target_lengths)
    )
    # Under vmap, a tensor does not say whether it requires a gradient.
    if torch._C._are_functorch_transforms_active():
        flags &= ~ctc_abi.CTC_LOSS_ONLY
    losses, weights, gradient = _ctc_losses(
        log_probs.detach(), targets, frames, labels, blank, flags
    )
    if not flags & ctc_abi.CTC_LOSS_ONLY:
        losses = _Attach.apply(log_probs, losses, gradient)
    if reduction == ctc_abi.REDUCE_MEAN:
        losses = (losses * weights).mean()
    return losses.sum() if reduction == ctc_abi.REDUCE_SUM else losses  # type: ignore[no-any-return]


class _Attach(torch.autograd.Function):
    """Gives `losses` the gradient that was computed with them."""

    generate_vmap_rule = True

    @staticmethod
    def forward(_log_probs: Tensor, losses: Tensor, _gradient: Tensor) -> Tensor:
        return losses.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], _output: Tensor) -> None:
        ctx.save_for_backward(inputs[0], inputs[2])

    @staticmethod
    def backward(ctx: Any, loss_gradient: Tensor) -> tuple[Tensor, None, None]:
        log_probs, gradient = ctx.saved_tensors
        if not torch.compiler.is_compiling():
            gradient = _Final.apply(gradient, log_probs)
        return (gradient * loss_gradient.unsqueeze(-1)).to(gradient.dtype), None, None


def _losses(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    flags: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each sequence's loss, its weight in the mean, and the gradient, which may be empty."""
    call, rows = Call(), log_probs if log_probs.stride(-1) == 1 else log_probs.contiguous()
    losses, workspace = call.forward(
        rows, (targets, input_lengths, target_lengths, blank, ctc_abi.REDUCE_NONE, flags)
    )
    weights = target_lengths.to(losses.dtype).clamp(min=1).reciprocal().reshape(losses.shape)
    weights = weights.to(losses.device, non_blocking=losses.is_cuda).contiguous()
    if flags & ctc_abi.CTC_LOSS_ONLY:
        return losses, weights, log_probs.new_empty(0)
    return losses, weights, call.backward(rows, workspace, None)


def _shapes(log_probs: Tensor, *arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    losses = log_probs.new_empty(log_probs.shape[1:-1], dtype=loss_type(log_probs))
    loss_only = arguments[-1] & ctc_abi.CTC_LOSS_ONLY
    gradient = log_probs.new_empty(0) if loss_only else empty_gradient(log_probs)
    return losses, torch.empty_like(losses), gradient


_NAME = "chainlat::ctc_losses"
torch.library.define(
    _NAME,
    "(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank,"
    " int flags) -> (Tensor losses, Tensor weights, Tensor gradient)",
    tags=[torch.Tag.needs_fixed_stride_order],
)
torch.library.impl(_NAME, "default", _losses)
torch.library.register_fake(_NAME, _shapes)
_ctc_losses = torch.ops.chainlat.ctc_losses.default
