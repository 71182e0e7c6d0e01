"""Carries tensors from a DataLoader's worker through shared memory that is used again.

torch makes new shared memory for each tensor, and touching its fresh pages takes longer than
loading the minibatch did. Here the receiver copies the tensors out and hands the block back.
"""

import ctypes
import os
from collections import defaultdict
from collections.abc import Iterator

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


class Parcel:
    """Pickle it once, as a multiprocessing queue does, and `open` it once.

    It copies with memmove, which is faster than torch's copy on the one thread that a worker has.
    """

    def __init__(self, tensors: list[Tensor]) -> None:
        self._forms = [(tensor.shape, tensor.dtype) for tensor in tensors]
        self._block = _take_block(1 + sum(tensor.nbytes for tensor in tensors))
        for address, tensor in self._places([tensor.contiguous() for tensor in tensors]):
            ctypes.memmove(address, tensor.data_ptr(), tensor.nbytes)

    def open(self) -> list[Tensor]:
        tensors = [torch.empty(shape, dtype=dtype, device="cpu") for shape, dtype in self._forms]
        for address, tensor in self._places(tensors):
            ctypes.memmove(tensor.data_ptr(), address, tensor.nbytes)
        self._block[0] = _FREE
        return tensors

    def _places(self, tensors: list[Tensor]) -> Iterator[tuple[int, Tensor]]:
        """Where each tensor lies in the block."""
        address = self._block.data_ptr() + 1
        for tensor in tensors:
            yield address, tensor
            address += tensor.nbytes
