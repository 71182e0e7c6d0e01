"""The MMI, sMBR and MPFE losses. Lattices stay on the CPU, and get only the scores they use."""

import ctypes
import threading
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from .._abi import discriminative as discriminative_abi
from .._library import (
    Handle,
    StrPath,
    as_floats,
    as_integer,
    as_integers,
    check_type,
    copy_array,
    lib,
)
from ..egs import DiscriminativeSupervision
from ..lang import TransitionModel, as_object
from .loss import Reduction, _check_reduction

Criterion = Literal["mmi", "smbr", "mpfe"]

_CRITERIA = {
    "mmi": discriminative_abi.CRITERION_MMI,
    "smbr": discriminative_abi.CRITERION_SMBR,
    "mpfe": discriminative_abi.CRITERION_MPFE,
}


class DiscriminativeDetails(NamedTuple):
    """An item for each sequence, on the CPU and with no gradient."""

    objective: Tensor
    """Times the supervision weight. Larger is better."""
    weight: Tensor
    """Supervision weight * frames."""
    status: Tensor
    """A `chainlat.SequenceStatus`. A sequence that fails gets no gradient, and -10 a frame."""


class _Lattices:
    """The C side. Hold `lock` from `prepare` to `compute`."""

    def __init__(
        self,
        model: TransitionModel | StrPath,
        silences: NDArray[np.int32],
        priors: NDArray[np.float32],
        options: dict[str, float],
    ) -> None:
        self._arguments = (model, silences, priors, options)
        model = as_object(model, TransitionModel)
        config = discriminative_abi.DiscConfig(
            silence_phones=silences.ctypes.data,
            num_silence_phones=len(silences),
            log_priors=priors.ctypes.data,
            num_log_priors=len(priors),
            **options,
        )
        self._handle = Handle(lib.chl_disc_loss_new, lib.chl_disc_loss_free, model._handle, config)
        self.num_pdfs: int = lib.chl_disc_loss_num_pdfs(self._handle)
        self.lock = threading.Lock()

    def __deepcopy__(self, memo: object) -> "_Lattices":
        """Nothing lasts from one minibatch to the next, so copies of a module may share it."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Lattices, self._arguments

    def prepare(self, supervision: DiscriminativeSupervision) -> Tensor:
        """A row for each score that is used: its sequence, frame and pdf."""
        used, count = ctypes.c_void_p(), ctypes.c_size_t()
        lib.chl_disc_loss_prepare(used, count, self._handle, supervision._handle)
        return torch.from_numpy(copy_array(used.value, np.int32, count.value, 3))

    def compute(self, scores: Tensor, num_sequences: int) -> tuple[DiscriminativeDetails, Tensor]:
        """Also gives the gradient of the objectives' sum."""
        host = scores.detach().to("cpu", torch.float32).contiguous()
        gradient = torch.empty_like(host)
        results = (discriminative_abi.DiscResult * num_sequences)()
        lib.chl_disc_loss_compute(results, gradient.data_ptr(), self._handle, host.data_ptr())
        details = DiscriminativeDetails(
            objective=host.new_tensor([r.objective for r in results], dtype=torch.float64),
            weight=host.new_tensor([r.weight for r in results], dtype=torch.float64),
            status=host.new_tensor([r.status for r in results], dtype=torch.int32),
        )
        return details, gradient


class _KnownGradient(torch.autograd.Function):
    """Gives each sequence's loss, whose gradient with respect to its own scores is known."""

    @staticmethod
    def forward(
        ctx: Any, scores: Tensor, losses: Tensor, gradient: Tensor, sequences: Tensor
    ) -> Tensor:
        ctx.save_for_backward(gradient, sequences)
        return losses.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor, None, None, None]:
        gradient, sequences = ctx.saved_tensors
        return gradient * incoming[sequences], None, None, None


def _check_shape(name: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {tuple(tensor.shape)}")


class DiscriminativeLoss(nn.Module):
    """A negated lattice-based objective. It is float32, or float64 for such outputs.

    Its gradient is the true one, which is Kaldi's derivative times the acoustic scale.

    Args:
        model: A `chainlat.TransitionModel`, or the name of a file that begins with one.
            Given a name, the loss can be pickled, and reads the file again when it is loaded.
        criterion: "mmi", "smbr" or "mpfe".
        acoustic_scale: Scales the outputs against the lattices' graph costs.
        boost: For MMI, added to a path's log-likelihood for each frame of a wrong phone.
        drop_frames: For MMI, whether frames where the lattice lacks the right pdf get no gradient.
        one_silence_class: For sMBR and MPFE, whether any silence for a silence is right.
            Otherwise silence is never right.
        silence_phones: Their ids. Their frames are not boosted.
        log_priors: One for each pdf, to subtract from the outputs.
        reduction: "mean" divides the sum by the weighted number of frames; "sum" does not; "none"
            gives each sequence's loss.
        num_threads: How many lattices to process at once; by default `torch.get_num_threads()`.

    Call it with:
        outputs: [batch, frames, pdfs], on any device.
        supervision: That of a `DiscriminativeEgsDataset`'s minibatch, or of an example.
        deriv_weights: [batch, frames]. They scale the gradient, and not the loss.
        return_details: Whether to return a `DiscriminativeDetails` after the loss.
    """

    def __init__(
        self,
        model: TransitionModel | StrPath,
        criterion: Criterion = "smbr",
        *,
        acoustic_scale: float = 0.1,
        boost: float = 0.0,
        drop_frames: bool = False,
        one_silence_class: bool = False,
        silence_phones: ArrayLike = (),
        log_priors: ArrayLike | None = None,
        reduction: Reduction = "mean",
        num_threads: int | None = None,
    ) -> None:
        super().__init__()
        _check_reduction(reduction)
        if criterion not in _CRITERIA:
            raise ValueError(f"criterion must be 'mmi', 'smbr' or 'mpfe', not {criterion!r}")
        silences = as_integers(silence_phones, "silence_phones")
        priors = as_floats(() if log_priors is None else log_priors, "log_priors")
        threads = torch.get_num_threads() if num_threads is None else num_threads
        options = {
            "criterion": _CRITERIA[criterion],
            "acoustic_scale": acoustic_scale,
            "boost": boost,
            "drop_frames": drop_frames,
            "one_silence_class": one_silence_class,
            "num_threads": as_integer(threads, "num_threads"),
        }
        self._lattices = _Lattices(model, silences, priors, options)
        self._description = f"{criterion!r}, acoustic_scale={acoustic_scale}"
        self.reduction = reduction

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(
        self,
        outputs: Tensor,
        supervision: DiscriminativeSupervision,
        deriv_weights: Tensor | None = None,
        *,
        return_details: bool = False,
    ) -> Tensor | tuple[Tensor, DiscriminativeDetails]:
        check_type(supervision, DiscriminativeSupervision)
        if not outputs.is_floating_point():
            raise TypeError(f"outputs must be floating point, not {outputs.dtype}")
        grid = (supervision.num_sequences, supervision.num_frames)
        _check_shape("outputs", outputs, (*grid, self._lattices.num_pdfs))
        device, dtype = outputs.device, torch.promote_types(outputs.dtype, torch.float32)

        with self._lattices.lock:
            sequences, frames, pdfs = self._lattices.prepare(supervision).to(device).unbind(1)
            scores = outputs[sequences, frames, pdfs].to(dtype)
            details, gradient = self._lattices.compute(scores, supervision.num_sequences)
        gradient = gradient.to(device, dtype)
        if deriv_weights is not None:
            _check_shape("deriv_weights", deriv_weights, grid)
            gradient *= deriv_weights.detach().to(device)[sequences, frames]

        losses = -details.objective.to(device, dtype)
        loss: Tensor = _KnownGradient.apply(scores, losses, -gradient, sequences)
        if self.reduction != "none":
            loss = loss.sum()
        if self.reduction == "mean":
            # The floor keeps a minibatch whose weights are all zero from giving NaN.
            loss = loss / max(float(details.weight.sum()), 1e-10)
        return (loss, details) if return_details else loss

    def extra_repr(self) -> str:
        return f"{self._description}, reduction={self.reduction!r}"
