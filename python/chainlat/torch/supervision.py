"""Packed supervision in a tensor, which moves between devices and processes as any other does."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .. import _packed_layouts, packing

Device = torch.device | str | int


@dataclass(eq=False)
class PackedSupervision:
    """The numerators of a minibatch, from `EgsDataset` or `pack_supervision`.

    Its layout is private to a release: store it only as a pickle.
    """

    data: Tensor
    num_sequences: int
    num_frames: int
    """Of the longest sequence."""
    num_pdfs: int
    num_cells: int
    """What the numerators need of the workspace."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"layout": _packed_layouts.LAYOUT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("layout", 1) == 1:
            stored = state["data"]
            state = _packed_layouts.upgrade(state, stored.cpu().numpy())
            state["data"] = torch.from_numpy(state["data"]).to(stored.device)
        vars(self).update(state)

    def to(self, device: Device | torch.dtype, non_blocking: bool = False) -> "PackedSupervision":
        """A dtype, as trainers give to all the parts of a batch, leaves the bytes as they are."""
        if isinstance(device, torch.dtype):
            return self
        return replace(self, data=self.data.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> "PackedSupervision":
        return replace(self, data=self.data.pin_memory())

    def with_headroom(self, factor: float = 2.0) -> "PackedSupervision":
        """A copy with room for numerators `factor` times as large: a CUDA graph's static input."""
        if not factor >= 1:
            raise ValueError(f"factor must be at least 1, not {factor}")
        data = self.data.new_zeros(math.ceil(len(self.data) * factor))
        roomy = replace(self, data=data, num_cells=math.ceil(self.num_cells * factor))
        return roomy.copy_(self)

    def can_hold(self, other: "PackedSupervision") -> bool:
        """Whether `copy_` would succeed."""
        return (
            (other.num_sequences, other.num_pdfs) == (self.num_sequences, self.num_pdfs)
            and other.num_frames <= self.num_frames
            and other.num_cells <= self.num_cells
            and len(other.data) <= len(self.data)
        )

    def copy_(self, other: "PackedSupervision", non_blocking: bool = False) -> "PackedSupervision":
        """Takes another minibatch's numerators in place, so that a CUDA graph replays on them."""
        if not self.can_hold(other):
            raise ValueError(f"{other} does not fit in {self}; see with_headroom")
        self.data[: len(other.data)].copy_(other.data, non_blocking=non_blocking)
        return self

    def __repr__(self) -> str:
        return (
            f"<PackedSupervision of {self.num_sequences} x {self.num_frames} frames, "
            f"{self.num_pdfs} pdfs, {self.num_cells} cells, {len(self.data)} bytes on "
            f"{self.data.device}>"
        )


def pack_supervision(
    numerators: packing.Numerators,
    *,
    lengths: Tensor | ArrayLike | None = None,
    num_pdfs: int | None = None,
    apply_deriv_weights: bool = True,
) -> PackedSupervision:
    """As `chainlat.pack_supervision`, into a tensor on the CPU. It suits a `collate_fn`."""
    packed = packing.pack_supervision(
        numerators,
        lengths=lengths.tolist() if isinstance(lengths, Tensor) else lengths,
        num_pdfs=num_pdfs,
        apply_deriv_weights=apply_deriv_weights,
    )
    return PackedSupervision(**{**vars(packed), "data": torch.from_numpy(packed.data)})
