"""The numerators of a minibatch, as one block of bytes that any back end can read."""

import ctypes
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _packed_layouts, errors
from ._library import Handle, StrPath, as_floats, as_integer, as_integers, copy_array, lib
from .egs import Example, Supervision
from .graph import Graph

Numerator = Example | Supervision | Graph | StrPath
Numerators = Numerator | Sequence[Numerator]


@dataclass(frozen=True, eq=False)
class PackedSupervision:
    """Made by `pack_supervision`. Its layout is private to a release: store it only as a pickle."""

    data: NDArray[np.uint8]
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
            state = _packed_layouts.upgrade(state, state["data"])
        vars(self).update(state)


def _add_supervision(batch: Handle, supervision: Supervision, weights: ArrayLike | None) -> None:
    by_frame = None if weights is None else as_floats(np.transpose(weights), "deriv_weights", 2)
    address = None if by_frame is None else by_frame.ctypes.data
    lib.chl_batch_add_supervision(batch, supervision._handle, address)


def _unwrap(item: Numerator) -> tuple[Supervision | Graph, NDArray[np.float32] | None]:
    """The numerator itself, and its derivative weights."""
    if isinstance(item, Supervision | Graph):
        return item, None
    if isinstance(item, str | os.PathLike):
        return Graph.read(item), None
    if not isinstance(item, Example):
        # In full, since chainlat and chainlat.torch each have a PackedSupervision.
        name = f"{type(item).__module__}.{type(item).__name__}"
        raise TypeError(f"expected an Example, Supervision or Graph, not a {name}")
    if len(item.outputs) != 1:
        raise ValueError(f"an example has outputs {list(item.outputs)}: pass one's supervision")
    (output,) = item.outputs.values()
    if not isinstance(output.supervision, Supervision):
        raise TypeError("the chain loss cannot use a discriminative example")
    return output.supervision, output.deriv_weights


def pack_supervision(
    numerators: Numerators,
    *,
    lengths: ArrayLike | None = None,
    num_pdfs: int | None = None,
    apply_deriv_weights: bool = True,
) -> PackedSupervision:
    """Packs examples, supervisions or graphs, whose lengths may differ and come in any order.

    A graph does not know its frames or the number of pdfs, so graphs need `num_pdfs`, and `lengths`
    with an item for each sequence. Examples and supervisions keep their own lengths. Only examples
    have derivative weights. A path names a graph's file.
    """
    is_many = isinstance(numerators, Iterable) and not isinstance(numerators, str)
    listed: Any = numerators if is_many else [numerators]
    items = [_unwrap(item) for item in listed]
    if not items:
        raise ValueError("there is nothing to pack")
    supervisions = [item for item, _ in items if isinstance(item, Supervision)]
    if num_pdfs is None and supervisions:
        num_pdfs = supervisions[0].num_pdfs
    if num_pdfs is None or (lengths is None and len(supervisions) < len(items)):
        raise ValueError("graphs need `lengths` and `num_pdfs`")
    num_pdfs = as_integer(num_pdfs, "num_pdfs")
    frames = as_integers([] if lengths is None else lengths, "lengths").tolist()
    count = len(items) + sum(item.num_sequences - 1 for item in supervisions)
    if lengths is not None and len(frames) != count:
        raise ValueError(f"there are {count} sequences but {len(frames)} lengths")

    batch = Handle(lib.chl_batch_new, lib.chl_batch_free, num_pdfs)
    first = 0
    for item, weights in items:
        try:
            if isinstance(item, Graph):
                lib.chl_batch_add_graph(batch, item._handle, frames[first], 1.0, None)
            else:
                _add_supervision(batch, item, weights if apply_deriv_weights else None)
        except errors.Error as error:
            raise type(error)(f"numerator of sequence {first}: {error}") from None
        first += 1 if isinstance(item, Graph) else item.num_sequences

    address, size = ctypes.c_void_p(), ctypes.c_size_t()
    lib.chl_batch_pack(ctypes.byref(address), ctypes.byref(size), batch)
    shape = lib.chl_batch_get_shape(batch)
    data = copy_array(address.value, np.uint8, size.value)
    return PackedSupervision(data, shape.sequences, shape.frames, num_pdfs, shape.numerator_cells)
