"""An alignment as SVG: a row of posteriors for each unit, the path over them, and the words."""

import html
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._abi.align import EXTRA_SPEECH, WILDCARD

# In pixels.
LEFT, TOP, ROW, SECOND = 70, 44, 12, 250

FAINTEST = 0.02
SPECIAL_NAMES = {WILDCARD: "<any>", EXTRA_SPEECH: "<extra>"}


class Span(NamedTuple):
    text: str
    start: float
    end: float
    confidence: float


def _text(x: float, y: float, anchor: str, text: str) -> str:
    shown = "".join(letter if letter.isprintable() else "\ufffd" for letter in text)
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{html.escape(shown)}</text>'


def _box(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {style}/>'


@dataclass(frozen=True, repr=False, eq=False)
class AlignmentPicture:
    outputs: NDArray[np.float32]
    labels: NDArray[np.int32]
    column_units: NDArray[np.int32]
    names: Sequence[str]
    spans: Sequence[Span]
    first_frame: int
    frame_shift: float

    def _posteriors(self) -> NDArray[np.float64]:
        """[frames, units]. Outputs that sum to 1 are taken for probabilities already."""
        shares = self.outputs.astype(np.float64)
        if not (shares.min() >= 0 and np.allclose(shares.sum(1), 1, atol=0.05)):
            shares = np.exp(shares - shares.max(1, keepdims=True))
        pooled = np.zeros((len(self.names) + 1, len(shares)))
        np.add.at(pooled, self.column_units, (shares / shares.sum(1, keepdims=True)).T)
        return pooled[:-1].T

    def _x(self, seconds: float) -> float:
        frames = min(max(seconds / self.frame_shift - self.first_frame, 0), len(self.labels))
        return LEFT + frames * self.frame_shift * SECOND

    def _rows(self, rows: Sequence[int], posteriors: NDArray[np.float64]) -> Iterator[str]:
        step = self.frame_shift * SECOND
        for row, unit in enumerate(rows):
            y = TOP + row * ROW
            yield _text(LEFT - 4, y + ROW - 2, "end", SPECIAL_NAMES.get(unit) or self.names[unit])
            for frame in np.flatnonzero(posteriors[:, unit] >= FAINTEST) if unit >= 0 else ():
                fill = f'fill="#08519c" fill-opacity="{posteriors[frame, unit]:.2f}"'
                yield _box(LEFT + frame * step, y, step, ROW, fill)
            edges = np.flatnonzero(np.diff(self.labels == unit, prepend=False, append=False))
            for begin, end in edges.reshape(-1, 2):
                outline = 'fill="none" stroke="#e6550d" stroke-width="1.5"'
                yield _box(LEFT + begin * step, y, (end - begin) * step, ROW, outline)

    def _words(self, bottom: float) -> Iterator[str]:
        for number, span in enumerate(self.spans):
            left, right = self._x(span.start), self._x(span.end)
            if left < right:
                fill = f'fill="hsl({120 * span.confidence:.0f},70%,45%)" fill-opacity="0.15"'
                yield _box(left, 2, right - left, bottom - 2, fill)
                yield _text((left + right) / 2, 16 + 16 * (number % 2), "middle", span.text)

    def svg(self) -> str:
        """Blue is the posterior and orange the path; words go from green to red with confidence."""
        posteriors = self._posteriors()
        likely = np.flatnonzero(posteriors.max(0) >= 0.2)
        rows = list(dict.fromkeys([*self.labels.tolist(), *likely.tolist()]))
        start = self.first_frame * self.frame_shift
        end = start + len(self.labels) * self.frame_shift
        bottom = TOP + len(rows) * ROW
        width, height = math.ceil(self._x(end)) + 20, bottom + 20
        ticks = range(math.ceil(start), math.floor(end) + 1)
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11">',
            _box(0, 0, width, height, 'fill="white"'),
            *self._words(bottom),
            *self._rows(rows, posteriors),
            *(_text(self._x(tick), bottom + 14, "middle", f"{tick} s") for tick in ticks),
            "</svg>",
        ]
        return "\n".join(parts)

    def _repr_svg_(self) -> str:
        return self.svg()
