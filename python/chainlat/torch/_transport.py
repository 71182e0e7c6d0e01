"""Carries tensors from a DataLoader's worker through shared memory that is used again.

torch makes new shared memory for each tensor, and touching its fresh pages takes longer than
loading the minibatch did. Here the receiver copies the tensors out and hands the block back.
"""

import os
from collections import defaultdict

import torch
from torch import Tensor

_MAX_BLOCKS = 16
_FREE, _IN_TRANSIT = 0, 1  # A block's first byte.

# By process, since a forked child must not take its parent's. Only a queue's thread sends.
_blocks: defaultdict[int, list[Tensor]] = defaultdict(list)


def _take_block(size: int) -> Tensor:
    blocks = _blocks[os.getpid()]
    block = next((each for each in blocks if each[0] == _FREE and len(each) >= size), None)
    if block is None:
        block = torch.zeros(size + size // 8, dtype=torch.uint8, device="cpu")
        block.share_memory_()  # type: ignore[no-untyped-call]
        blocks[:] = [block, *blocks[: _MAX_BLOCKS - 1]]
    block[0] = _IN_TRANSIT
    return block


def _bytes_of(tensor: Tensor) -> Tensor:
    return tensor.reshape(-1).view(torch.uint8)


def _pieces(block: Tensor, sizes: list[int]) -> list[Tensor]:
    return list(block[1 : 1 + sum(sizes)].split_with_sizes(sizes))


class Parcel:
    """Pickle it once, as a multiprocessing queue does, and `open` it once."""

    def __init__(self, tensors: list[Tensor]) -> None:
        self._forms = [(tensor.shape, tensor.dtype) for tensor in tensors]
        self._sizes = [tensor.nbytes for tensor in tensors]
        self._block = _take_block(1 + sum(self._sizes))
        for piece, tensor in zip(_pieces(self._block, self._sizes), tensors, strict=True):
            piece.copy_(_bytes_of(tensor.detach().contiguous()))

    def open(self) -> list[Tensor]:
        tensors = [torch.empty(shape, dtype=dtype, device="cpu") for shape, dtype in self._forms]
        for piece, tensor in zip(_pieces(self._block, self._sizes), tensors, strict=True):
            _bytes_of(tensor).copy_(piece)
        self._block[0] = _FREE
        return tensors
