"""Training with PyTorch 2.4 or later. This is the only part of chainlat that imports torch."""

from .alignment import TokenSpan, forced_align, merge_tokens
from .ctc import CTCLoss, ctc_loss
from .data import DiscriminativeEgsDataset, EgsDataset, Minibatch
from .discriminative import DiscriminativeDetails, DiscriminativeLoss
from .loader import EgsLoader
from .loss import ChainDetails, ChainLoss, chain_loss
from .supervision import PackedSupervision, pack_supervision
from .transcripts import TranscriptLoss, pack_transcripts

__all__ = [
    "CTCLoss",
    "ChainDetails",
    "ChainLoss",
    "DiscriminativeDetails",
    "DiscriminativeEgsDataset",
    "DiscriminativeLoss",
    "EgsDataset",
    "EgsLoader",
    "Minibatch",
    "PackedSupervision",
    "TokenSpan",
    "TranscriptLoss",
    "chain_loss",
    "ctc_loss",
    "forced_align",
    "merge_tokens",
    "pack_supervision",
    "pack_transcripts",
]
