"""The LF-MMI loss, as a function and as a module."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, overload

import torch
from torch import Tensor, nn

from .._library import StrPath, check_type
from ..graph import Graph
from ..loss import Denominator, as_denominator, check_outputs, check_supervision
from ..packing import Numerators
from . import _gradient, _operator
from .supervision import PackedSupervision, pack_supervision

Reduction = Literal["mean", "sum", "none"]
Lengths = Tensor | Sequence[int]


class ChainDetails(NamedTuple):
    """An item for each sequence, on the outputs' device and with no gradient."""

    objective: Tensor
    """Supervision weight * (log p numerator - log p denominator). Larger is better."""
    l2_term: Tensor
    out_of_range_term: Tensor
    xent_objective: Tensor | None
    """Before it is scaled by `xent_regularize`."""
    weight: Tensor
    """Supervision weight * frames."""
    status: Tensor
    """A `chainlat.SequenceStatus`."""

    @property
    def failed(self) -> Tensor:
        """Which sequences got no gradient, and an objective of -10 a frame."""
        return self.status != 0


def _check_reduction(reduction: str) -> None:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")


def _check_tensors(outputs: Tensor, xent_outputs: Tensor | None) -> None:
    for tensor in (outputs, xent_outputs):
        if tensor is None:
            continue
        check_type(tensor, Tensor)
        if tensor.dtype not in _operator.ELEMENT_TYPES:
            raise TypeError(f"outputs must be float32, bfloat16 or float16, not {tensor.dtype}")
    if xent_outputs is None:
        return
    if xent_outputs.shape != outputs.shape or xent_outputs.device != outputs.device:
        raise ValueError(
            f"xent_outputs are {tuple(xent_outputs.shape)} on {xent_outputs.device}, "
            f"but outputs are {tuple(outputs.shape)} on {outputs.device}"
        )


def _as_int32(lengths: Lengths) -> Tensor:
    tensor = lengths if isinstance(lengths, Tensor) else torch.tensor(lengths, device="cpu")
    if tensor.is_floating_point():
        raise TypeError(f"lengths must be integers, not {tensor.dtype}")
    if tensor.dtype == torch.int64:
        tensor = tensor.clamp(-1, 2**31 - 1)  # Its low bits might pass for a length that fits.
    return tensor.to(torch.int32)


def _pack(numerators: Numerators, outputs: Tensor, lengths: Tensor | None) -> PackedSupervision:
    """Reading lengths from a GPU would wait for it, so then each graph gets room for all."""
    sequences, frames, pdfs = outputs.shape
    known = lengths if lengths is not None and lengths.is_cpu else [frames] * sequences
    return pack_supervision(numerators, lengths=known, num_pdfs=pdfs)


@overload
def chain_loss(
    outputs: Tensor,
    supervision: PackedSupervision | Numerators,
    denominator: Denominator | StrPath,
    lengths: Lengths | None = None,
    xent_outputs: Tensor | None = None,
    *,
    reduction: Reduction = "mean",
    return_details: Literal[False] = False,
    **options: float | Tensor,
) -> Tensor: ...


@overload
def chain_loss(
    outputs: Tensor,
    supervision: PackedSupervision | Numerators,
    denominator: Denominator | StrPath,
    lengths: Lengths | None = None,
    xent_outputs: Tensor | None = None,
    *,
    reduction: Reduction = "mean",
    return_details: Literal[True],
    **options: float | Tensor,
) -> tuple[Tensor, ChainDetails]: ...


def chain_loss(  # type: ignore[misc]
    outputs: Tensor,
    supervision: PackedSupervision | Numerators,
    denominator: Denominator | StrPath,
    lengths: Lengths | None = None,
    xent_outputs: Tensor | None = None,
    *,
    reduction: Reduction = "mean",
    return_details: bool = False,
    leaky_hmm_coefficient: float = 0.1,
    l2_regularize: float = 0.0,
    out_of_range_regularize: float = 0.01,
    xent_regularize: float | Tensor = 0.1,
    memory_limit: int = 0,
) -> Tensor | tuple[Tensor, ChainDetails]:
    """The functional form of `ChainLoss`, which describes the arguments."""
    _check_reduction(reduction)
    _check_tensors(outputs, xent_outputs)
    denominator = as_denominator(denominator)
    check_outputs(tuple(outputs.shape), denominator)
    frames = None if lengths is None else _as_int32(lengths)
    if not isinstance(supervision, PackedSupervision):
        supervision = _pack(supervision, outputs, frames)
    if supervision.data.dtype != torch.uint8:
        raise TypeError(f"the packed supervision's bytes were cast to {supervision.data.dtype}")
    lengths_shape = None if frames is None else tuple(frames.shape)
    check_supervision(tuple(outputs.shape), supervision, lengths_shape)

    results, derivative, posteriors = _operator.chain_objective(
        outputs.detach(),
        None if xent_outputs is None else xent_outputs.detach(),
        supervision.data,
        frames,
        supervision.num_cells,
        denominator._sizes.shape[0],
        leaky_hmm_coefficient,
        l2_regularize,
        out_of_range_regularize,
        memory_limit,
        outputs.requires_grad and torch.is_grad_enabled(),
    )
    # Each operation from here on costs the host more than it does the GPU, so they are few.
    terms, weights, _ = results.float().split_with_sizes((_operator.WEIGHT, 1, 1), 1)
    total = terms.sum(1) if reduction == "none" else terms.sum()
    # The addend keeps a minibatch whose weights are all zero from giving NaN.
    divisor = torch.rsub(weights.sum(), -1e-10) if reduction == "mean" else total.new_full((), -1)
    xent_objectives = xent_factor = None
    if xent_outputs is not None:
        # Padding and failed sequences have zero posteriors, and may have outputs that are NaN.
        xent_objectives = (posteriors * xent_outputs.detach()).nansum((1, 2), dtype=torch.float32)
        part = xent_objectives if reduction == "none" else xent_objectives.sum()
        # In plain products the weight can change without torch.compile compiling anew.
        total = total + part * xent_regularize
        xent_factor = divisor.reciprocal() * xent_regularize
    loss = _gradient.quotient(
        outputs, xent_outputs, total, divisor, derivative, posteriors, xent_factor
    )
    if not return_details:
        return loss
    return loss, ChainDetails(
        objective=results[:, _operator.OBJECTIVE],
        l2_term=results[:, _operator.L2_TERM],
        out_of_range_term=results[:, _operator.OUT_OF_RANGE_TERM],
        xent_objective=xent_objectives,
        weight=results[:, _operator.WEIGHT],
        status=results.view(torch.int32)[:, _operator.STATUS_AS_INT32],
    )


class ChainLoss(nn.Module):
    """The negated LF-MMI objective, with Kaldi's regularisers. It is always float32.

    Args:
        denominator: A `chainlat.Denominator`, a `chainlat.Graph`, or the name of a den.fst.
        num_pdfs: The width of the outputs; by default, the graph's largest label.
        exact: As for `chainlat.Denominator`; by default false, or that of the Denominator given.
        reduction: "mean" divides the sum by the weighted number of frames; "sum" does not; "none"
            gives each sequence's loss.
        leaky_hmm_coefficient: The chance, on each frame, of restarting in the denominator.
        l2_regularize: Scales half the sum of the squared outputs.
        out_of_range_regularize: Penalises the square of an output's excess over 30 in magnitude.
        xent_regularize: Scales the cross-entropy of `xent_outputs`, if those are given. It may be
            changed between steps, and may be a tensor of one number.
        memory_limit: Caps the workspace, in bytes, at the price of recomputing; 0 for no cap.

    Call it with:
        outputs: [batch, frames, pdfs], unnormalised; float32, bfloat16 or float16.
        supervision: A `PackedSupervision`, or anything that `pack_supervision` takes.
        lengths: The frames of each sequence, in any order; by default, the supervision's.
        xent_outputs: The log-softmax of a second output, shaped like the first. A NaN in it
            adds nothing to the loss, and does not make its sequence fail.
        return_details: Whether to return a `ChainDetails` after the loss.
    """

    def __init__(
        self,
        denominator: Denominator | Graph | StrPath,
        num_pdfs: int | None = None,
        *,
        exact: bool | None = None,
        reduction: Reduction = "mean",
        leaky_hmm_coefficient: float = 0.1,
        l2_regularize: float = 0.0,
        out_of_range_regularize: float = 0.01,
        xent_regularize: float | Tensor = 0.1,
        memory_limit: int = 0,
    ) -> None:
        super().__init__()
        _check_reduction(reduction)
        if not isinstance(denominator, Denominator):
            denominator = Denominator(denominator, num_pdfs, exact=bool(exact))
        elif num_pdfs not in (None, denominator.num_pdfs):
            raise ValueError(f"num_pdfs is {num_pdfs}, but the denominator is {denominator}")
        elif exact not in (None, denominator.exact):
            raise ValueError(f"exact is {exact}, but the denominator is {denominator}")
        self.denominator = denominator
        self.reduction = reduction
        self.leaky_hmm_coefficient = leaky_hmm_coefficient
        self.l2_regularize = l2_regularize
        self.out_of_range_regularize = out_of_range_regularize
        self.xent_regularize = xent_regularize
        self.memory_limit = memory_limit

    def forward(
        self,
        outputs: Tensor,
        supervision: PackedSupervision | Numerators,
        lengths: Lengths | None = None,
        xent_outputs: Tensor | None = None,
        *,
        return_details: bool = False,
    ) -> Tensor | tuple[Tensor, ChainDetails]:
        function: Callable[..., Tensor | tuple[Tensor, ChainDetails]] = chain_loss
        return function(
            outputs,
            supervision,
            self.denominator,
            lengths,
            xent_outputs,
            reduction=self.reduction,
            return_details=return_details,
            leaky_hmm_coefficient=self.leaky_hmm_coefficient,
            l2_regularize=self.l2_regularize,
            out_of_range_regularize=self.out_of_range_regularize,
            xent_regularize=self.xent_regularize,
            memory_limit=self.memory_limit,
        )

    def _apply(self, fn: Callable[[Tensor], Tensor], *args: Any, **kwargs: Any) -> Any:
        """`to` and `cuda` come here. Uploading the graph now saves the first step from waiting."""
        device = fn(torch.empty(0, device="cpu")).device
        if device.type == "cuda":
            _operator.backend_for(self.denominator, device)
        return super()._apply(fn, *args, **kwargs)  # type: ignore[no-untyped-call]

    def extra_repr(self) -> str:
        return f"{self.denominator}, reduction={self.reduction!r}"
