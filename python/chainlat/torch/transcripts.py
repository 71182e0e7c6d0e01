"""The LF-MMI loss of transcripts."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..units import Transcript, Units
from .loss import ChainDetails, ChainLoss, Lengths, Reduction
from .supervision import PackedSupervision


def pack_transcripts(
    units: Units,
    transcripts: Sequence[Transcript],
    lengths: Lengths,
    keys: Sequence[str] | None = None,
) -> PackedSupervision:
    """As `Units.pack`, into a tensor on the CPU. It suits a `collate_fn`."""
    packed = units.pack(
        transcripts, lengths.tolist() if isinstance(lengths, Tensor) else lengths, keys
    )
    return PackedSupervision(**{**vars(packed), "data": torch.from_numpy(packed.data)})


class TranscriptLoss(ChainLoss):
    """A `ChainLoss` whose denominator and numerators come from a `chainlat.Units`.

    Call it with:
        outputs: [batch, frames, units.num_outputs]; logits, or their log-softmax.
        transcripts: Each a string or a list of words; or what `pack_transcripts` made of them.
        lengths: The frames of each sequence; by default all, or those that were packed.
        keys: Name the sequences in the warning for a transcript too long for its frames.

    The other arguments are `ChainLoss`'s. Only a Kaldi system has a leak, and a penalty on outputs
    beyond 30, by default: our own denominators are exact.
    """

    def __init__(self, units: Units, *, reduction: Reduction = "mean", **options: float) -> None:
        if units.topology != "kaldi":
            options = {"leaky_hmm_coefficient": 0.0, "out_of_range_regularize": 0.0} | options
        super().__init__(units.denominator, reduction=reduction, **options)  # type: ignore[arg-type]
        self.units = units

    def forward(  # type: ignore[override]
        self,
        outputs: Tensor,
        transcripts: PackedSupervision | Sequence[Transcript],
        lengths: Lengths | None = None,
        xent_outputs: Tensor | None = None,
        *,
        keys: Sequence[str] | None = None,
        return_details: bool = False,
    ) -> Tensor | tuple[Tensor, ChainDetails]:
        if not isinstance(transcripts, PackedSupervision):
            # Reading lengths from a GPU would wait for it, so then each gets room for all frames.
            unknown = lengths is None or (isinstance(lengths, Tensor) and not lengths.is_cpu)
            room = [outputs.shape[1]] * len(transcripts) if lengths is None or unknown else lengths
            transcripts = _pack_eagerly(self.units, transcripts, room, keys)
        return super().forward(
            outputs, transcripts, lengths, xent_outputs, return_details=return_details
        )


_pack_eagerly: Callable[..., PackedSupervision]
_pack_eagerly = torch.compiler.disable(pack_transcripts)  # type: ignore[no-untyped-call]
