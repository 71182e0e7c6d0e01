"""A network's outputs as decoding takes them: a matrix, a padded batch, or a list of matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import as_integers


def is_on_cuda(outputs: Any) -> bool:
    first = outputs[0] if isinstance(outputs, list | tuple) and outputs else outputs
    return bool(getattr(first, "is_cuda", False))


def as_frames(outputs: Any) -> NDArray[np.float32]:
    """Takes a torch tensor of any type on any device, without importing torch."""
    if hasattr(outputs, "detach"):
        outputs = outputs.detach().float().cpu().numpy()
    return np.asarray(outputs, np.float32)


def is_batch_shape(shape: Sequence[int]) -> bool:
    if len(shape) not in (2, 3):
        raise ValueError(f"expected outputs of [batch, frames, columns], not of {tuple(shape)}")
    return len(shape) == 3


def frame_counts(lengths: Any, available: list[int]) -> list[int]:
    """The lengths, checked against the frames of each utterance; by default all of those."""
    if lengths is None:
        return available
    given = lengths.tolist() if hasattr(lengths, "tolist") else lengths
    counts: list[int] = as_integers(np.atleast_1d(given), "lengths").tolist()
    if len(counts) != len(available):
        raise ValueError(f"there are {len(counts)} lengths for {len(available)} utterances")
    for index, (count, frames) in enumerate(zip(counts, available, strict=True)):
        if not 0 <= count <= frames:
            raise ValueError(f"utterance {index} has {frames} frames, but a length of {count}")
    return counts


def split(outputs: Any, lengths: Any) -> tuple[list[NDArray[np.float32]], bool]:
    """The utterances on the host, cut to their lengths, and whether they came as a batch."""
    if isinstance(outputs, list | tuple) and (not outputs or as_frames(outputs[0]).ndim == 2):
        utterances, is_batch = [as_frames(matrix) for matrix in outputs], True
    else:
        array = as_frames(outputs)
        is_batch = is_batch_shape(array.shape)
        utterances = list(array) if is_batch else [array]
    if lengths is None:
        return utterances, is_batch
    counts = frame_counts(lengths, [len(matrix) for matrix in utterances])
    return [matrix[:count] for count, matrix in zip(counts, utterances, strict=True)], is_batch
