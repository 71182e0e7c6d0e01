"""Brings pickles of packed supervision up to the layout of src/loss/packed.h."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LAYOUT = 2
"""Pickles give theirs, except those of layout 1."""

_MAGIC, _HEADER_SIZE, _SYNCHRONOUS = 0x6C686330 + LAYOUT, 16, 0
_HEAD = [("first_word", "<i8"), ("first_cell", "<i8")]
_HEAD += [(name, "<i4") for name in ("form", "frames", "states", "arcs", "columns")]
_TAIL = [("deriv_weights", "<i4"), ("weight", "<f4"), ("unused", "<i4")]
_ROW_1 = np.dtype(_HEAD + _TAIL)
_ROW_2 = np.dtype([*_HEAD, ("state_width", "<i4"), ("column_width", "<i4"), *_TAIL])


def upgrade(state: dict[str, Any], data: NDArray[np.uint8]) -> dict[str, Any]:
    """From layout 1, whose table lacked each sequence's most states and columns at one time."""
    end = _HEADER_SIZE + state["num_sequences"] * _ROW_1.itemsize
    old, words = data[_HEADER_SIZE:end].view(_ROW_1), data[end : len(data) // 4 * 4].view("<i4")
    table = np.zeros(len(old), _ROW_2)
    for name, _ in _HEAD + _TAIL:
        table[name] = old[name]
    table["state_width"], table["column_width"] = old["states"], old["columns"]
    for row in (row for row in table if row["form"] == _SYNCHRONOUS):
        first, frames = row["first_word"] + row["deriv_weights"], row["frames"]
        row["state_width"] = np.diff(words[first:][: frames + 2]).max()
        row["column_width"] = np.diff(words[first + frames + 2 :][: frames + 1]).max()
    cells = table["state_width"].astype(np.int64) + table["column_width"]
    table["first_cell"] = cells.cumsum() - cells
    upgraded = np.concatenate([data[:_HEADER_SIZE], table.view(np.uint8), data[end:]])
    upgraded[:4].view("<i4")[0] = _MAGIC
    return state | {"data": upgraded, "num_cells": int(cells.sum())}
