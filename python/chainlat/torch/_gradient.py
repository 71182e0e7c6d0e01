"""Attaches the derivatives that the operator has already computed to the loss's value."""

from typing import Any

import torch
from torch import Tensor

_NO_SECOND_DERIVATIVE = "the chain loss has no second derivative"


def _scaled(saved: Tensor, factors: Tensor) -> Tensor:
    """Multiplies in float32, since a loss scale can overflow float16 where the product does not."""
    if saved.dtype == torch.float32 and factors.dim() == 0:
        return saved * factors
    return torch.mul(saved, factors.view(-1, 1, 1), out=torch.empty_like(saved))


class _Quotient(torch.autograd.Function):
    """total / divisor, whose derivatives are derivative / divisor and posteriors * xent_factor."""

    @staticmethod
    def forward(
        ctx: Any,
        _outputs: Tensor,
        _xent_outputs: Tensor | None,
        total: Tensor,
        divisor: Tensor,
        derivative: Tensor,
        posteriors: Tensor,
        xent_factor: Tensor | None,
    ) -> Tensor:
        ctx.save_for_backward(divisor, derivative, posteriors, xent_factor)
        return total / divisor

    @staticmethod
    def backward(ctx: Any, by_loss: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError(f"{_NO_SECOND_DERIVATIVE}: leave create_graph off")
        divisor, derivative, posteriors, xent_factor = ctx.saved_tensors
        by_outputs = by_xent = None
        if ctx.needs_input_grad[0]:
            by_outputs = _scaled(derivative, by_loss / divisor)
        if ctx.needs_input_grad[1]:
            by_xent = _scaled(posteriors, by_loss * xent_factor)
        return by_outputs, by_xent, None, None, None, None, None


class _Undifferentiable(torch.autograd.Function):
    """A gradient as a function of `outputs`, which fails if it is differentiated in turn."""

    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: Tensor, outputs: Tensor) -> Tensor:
        return gradient.to(outputs.dtype, copy=True)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(_ctx: Any, _by_gradient: Tensor) -> None:
        raise RuntimeError(_NO_SECOND_DERIVATIVE)


class _TransformableQuotient(torch.autograd.Function):
    """_Quotient in the form that torch.func needs, which costs more on every call.

    Its transforms always ask for a differentiable gradient, whether or not they will use it.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(*inputs: Any) -> Any:
        _, _, total, divisor, *_ = inputs
        return total / divisor

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, by_loss: Tensor) -> tuple[Tensor | None, ...]:
        outputs, xent_outputs, _, divisor, derivative, posteriors, xent_factor = ctx.saved_tensors
        factors = by_loss.reshape(-1, 1, 1)
        by_outputs = by_xent = None
        if ctx.needs_input_grad[0]:
            by_outputs = _Undifferentiable.apply(derivative * (factors / divisor), outputs)
        if ctx.needs_input_grad[1]:
            by_xent = _Undifferentiable.apply(posteriors * (factors * xent_factor), xent_outputs)
        return by_outputs, by_xent, None, None, None, None, None


def quotient(*inputs: Tensor | None) -> Tensor:
    """Takes the inputs of _Quotient.forward."""
    transformed = not torch.compiler.is_compiling() and torch._C._are_functorch_transforms_active()
    loss: Tensor = (_TransformableQuotient if transformed else _Quotient).apply(*inputs)
    return loss
