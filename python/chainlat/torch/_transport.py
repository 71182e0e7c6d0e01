"""Carries tensors from a DataLoader's worker through shared memory that is used again.

torch makes new shared memory for each tensor, and touching its fresh pages takes longer than
loading the minibatch did. Here the worker makes a minibatch in a block, the receiver uses it there,
and the block is free when the tensors on both sides are gone. A side that already holds a few
blocks copies instead, so that keeping minibatches cannot use up shared memory or open files.
"""

import ctypes
import itertools
import math
import os
import threading
import weakref
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import get_worker_info

_MAX_BLOCKS = 16
_MAX_HELD = 4
_ALIGNMENT = 64
_WORKER, _RECEIVER = 0, 1

Block = Tensor


class TensorSpec(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _users(block: Block) -> NDArray[np.uint8]:
    """Whether each side is using the block. NumPy can write what inference mode has made."""
    return block.numpy()[:2]


def _lay_out(specs: list[TensorSpec]) -> list[int]:
    """Where each tensor begins in a block, and then the size that the block needs."""
    sizes = (math.ceil(spec.nbytes / _ALIGNMENT) * _ALIGNMENT for spec in specs)
    return list(itertools.accumulate(sizes, initial=_ALIGNMENT))


def _views(memory: NDArray[np.uint8], specs: list[TensorSpec]) -> list[Tensor]:
    """Each has a storage of its own, so that saving it does not save the whole block."""
    return [
        torch.from_numpy(memory[at : at + spec.nbytes]).view(spec.dtype).view(spec.shape)
        if spec.nbytes > 0
        else torch.empty(spec.shape, dtype=spec.dtype, device="cpu")
        for at, spec in zip(_lay_out(specs), specs, strict=False)
    ]


def _private_tensors(specs: list[TensorSpec]) -> list[Tensor]:
    return [torch.empty(shape, dtype=dtype, device="cpu") for shape, dtype in specs]


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    """memmove is faster than torch's copy on the one thread that a worker has."""
    for target, source in zip(targets, map(Tensor.contiguous, sources), strict=True):
        ctypes.memmove(target.data_ptr(), source.data_ptr(), source.nbytes)


class _Pool:
    """The blocks of one process."""

    def __init__(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()  # A worker's queue sends from a thread of its own.
        self._blocks: list[Block] = []
        self._held: set[Block] = set()

    def has_room(self) -> bool:
        return len(self._held) < _MAX_HELD

    def take(self, specs: list[TensorSpec], side: int) -> Block:
        size = _lay_out(specs)[-1]
        with self._lock:
            free = (each for each in self._blocks if not _users(each).any())
            block = next((each for each in free if len(each) >= size), None)
            if block is None:
                block = torch.zeros(size + size // 8, dtype=torch.uint8, device="cpu")
                block.share_memory_()  # type: ignore[no-untyped-call]
                self._blocks = [block, *self._blocks[: _MAX_BLOCKS - 1]]
            _users(block)[side] = 1
        return block

    def take_block_of(self, tensors: list[Tensor], specs: list[TensorSpec]) -> Block | None:
        """Reserves for the receiver the block that the tensors were made in, if there is one."""
        if not all(tensor.is_contiguous() for tensor in tensors):
            return None
        offsets = zip(tensors, _lay_out(specs), strict=False)
        starts = {tensor.data_ptr() - at for tensor, at in offsets}
        with self._lock:
            for block in self._blocks:
                if starts == {block.data_ptr()} and _users(block)[_RECEIVER] == 0:
                    _users(block)[_RECEIVER] = 1
                    return block
        return None

    def hold(self, block: Block, specs: list[TensorSpec], side: int) -> list[Tensor]:
        """Tensors in the block, which `side` lets go of when the last of them is gone."""
        memory = block.numpy()
        self._held.add(block)
        weakref.finalize(memory, self._release, block, side).atexit = False
        return _views(memory, specs)

    def _release(self, block: Block, side: int) -> None:
        if os.getpid() == self._process:  # A forked child has only copies of the tensors.
            self._held.discard(block)
            _users(block)[side] = 0


_pools: defaultdict[int, _Pool] = defaultdict(_Pool)


def empty_tensors(specs: list[TensorSpec]) -> list[Tensor]:
    """In a worker, SharedTensors can send these, in this order, without copying them."""
    pool = _pools[os.getpid()]
    if get_worker_info() is None or not pool.has_room():
        return _private_tensors(specs)
    return pool.hold(pool.take(specs, _WORKER), specs, _WORKER)


class SharedTensors:
    """Pickle it once, as a multiprocessing queue does, and `open` it once."""

    def __init__(self, tensors: list[Tensor]) -> None:
        pool = _pools[os.getpid()]
        self._specs = [TensorSpec(tuple(tensor.shape), tensor.dtype) for tensor in tensors]
        block = pool.take_block_of(tensors, self._specs)
        if block is None:
            block = pool.take(self._specs, _RECEIVER)
            _copy(_views(block.numpy(), self._specs), tensors)
        self._block = block

    def open(self) -> list[Tensor]:
        pool = _pools[os.getpid()]
        keeps = pool.has_room()
        shared = pool.hold(self._block, self._specs, _RECEIVER)
        if keeps:
            return shared
        tensors = _private_tensors(self._specs)
        _copy(tensors, shared)
        return tensors
