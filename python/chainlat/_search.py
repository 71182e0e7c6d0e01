"""One search in C, and the results that it gives."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._abi import decoder as decoder_abi
from ._library import Handle, as_integer, copy_array, lib
from .lang import SymbolTable
from .lattice import Lattice

_WORD = np.dtype(decoder_abi.DecodedWord)


class DecodedWord(NamedTuple):
    """Times are in seconds."""

    text: str
    start: float
    duration: float
    confidence: float | None


class Alternative(NamedTuple):
    """An entry of an n-best list. Scores are natural logarithms, weighted as in the search."""

    text: str
    score: float
    acoustic_score: float
    lm_score: float


@dataclass(frozen=True)
class Hypothesis:
    """What was recognised in an utterance. `str()` gives its text."""

    text: str = ""
    words: list[DecodedWord] = field(default_factory=list, repr=False)
    score: float = -math.inf
    complete: bool = False
    """False if no hypothesis ended a sentence, so that this is the best partial one."""
    nbest: list[Alternative] = field(default_factory=list, repr=False)
    lattice: Lattice | None = field(default=None, repr=False)
    symbols: SymbolTable | None = field(default=None, repr=False)
    """The words of the lattice."""
    error: str | None = None
    """Why this utterance of a batch could not be decoded."""

    def __str__(self) -> str:
        return self.text

    def rescored(
        self,
        score: Callable[[list[str]], Sequence[float]],
        *,
        weight: float = 1.0,
        lm_scale: float = 1.0,
    ) -> list[Alternative]:
        """The n-best list, ranked again with another model's scores.

        Args:
            score: Takes all the texts, and returns a log-probability for each.
            weight: Multiplies those.
            lm_scale: Multiplies the first pass's LM scores and bonuses; 0 replaces them.
        """
        if not self.nbest:
            raise ValueError("there is no n-best list to rescore: decode with nbest=")
        scores = [float(value) for value in score([entry.text for entry in self.nbest])]
        if len(scores) != len(self.nbest) or any(map(math.isnan, scores)):
            raise ValueError(f"expected {len(self.nbest)} scores and no NaN, not {scores}")
        lm_scores = [
            lm_scale * entry.lm_score + weight * new
            for entry, new in zip(self.nbest, scores, strict=True)
        ]
        ranked = [
            entry._replace(score=entry.acoustic_score + lm_score, lm_score=lm_score)
            for entry, lm_score in zip(self.nbest, lm_scores, strict=True)
        ]
        return sorted(ranked, key=lambda entry: -entry.score)


class Extras(NamedTuple):
    """What is wanted besides the best words."""

    nbest: int
    confidences: bool
    lattice: bool


def as_frames(outputs: Any) -> NDArray[np.float32]:
    """Takes a torch tensor of any type on any device, without importing torch."""
    if hasattr(outputs, "detach"):
        outputs = outputs.detach().float().cpu().numpy()
    return np.asarray(outputs, np.float32)


class Search:
    """Not for two threads at once."""

    def __init__(self, decoder: Handle, frame_shift: float) -> None:
        self._handle = Handle(lib.chl_search_new, lib.chl_search_free, decoder)
        self._frame_shift = frame_shift
        self._boost: Handle | None = None

    def start(self, options: decoder_abi.SearchOptions, boost: Handle | None) -> None:
        lib.chl_search_start(self._handle, options, boost)
        self._boost = boost

    def feed(self, frames: NDArray[np.float32]) -> None:
        if frames.ndim != 2:
            raise ValueError(f"expected outputs of [frames, columns], not of {frames.shape}")
        if frames.strides[1] != 4 or frames.strides[0] < 0 or not frames.flags.aligned:
            frames = frames.copy(order="C")
        rows, columns = (as_integer(size, "a size of the outputs") for size in frames.shape)
        lib.chl_search_feed(self._handle, frames.ctypes.data, rows, columns, frames.strides[0] // 4)

    def best(self) -> decoder_abi.Hypothesis:
        best = decoder_abi.Hypothesis()
        lib.chl_search_best(best, self._handle)
        return best

    def words(self, best: decoder_abi.Hypothesis, first: int = 0) -> list[DecodedWord]:
        """Those from `first` on."""
        if first >= best.num_words:
            return []
        rows = copy_array(best.words + first * _WORD.itemsize, _WORD, best.num_words - first)
        text = ctypes.string_at(best.text + int(rows["offset"][0]))
        shift = self._frame_shift
        return [
            DecodedWord(word, begin * shift, (end - begin) * shift, sure if sure >= 0 else None)
            for word, (begin, end, _, _, sure) in zip(
                _decoded(text).split(" "), rows.tolist(), strict=True
            )
        ]

    def finish(self, extras: Extras) -> Hypothesis:
        lib.chl_search_finish(self._handle)
        if extras.confidences:
            lib.chl_search_find_confidences(self._handle)
        best = self.best()
        result = Hypothesis(
            _decoded(ctypes.string_at(best.text)),
            self.words(best),
            0.0 - best.graph_cost - best.acoustic_cost,
            best.is_complete,
            self._nbest(extras.nbest),
        )
        return self._with_lattice(result) if extras.lattice else result

    def _nbest(self, count: int) -> list[Alternative]:
        nbest: list[Alternative] = []
        text, graph, acoustic = ctypes.c_char_p(), ctypes.c_double(), ctypes.c_double()
        while len(nbest) < count and lib.chl_search_next_best(text, graph, acoustic, self._handle):
            scores = (-graph.value - acoustic.value, -acoustic.value, -graph.value)
            nbest.append(Alternative(_decoded(text.value or b""), *scores))
        return nbest

    def _with_lattice(self, result: Hypothesis) -> Hypothesis:
        lattice = Lattice._empty()
        lib.chl_search_lattice(lattice._handle, self._handle)
        ids = np.unique(lattice.words).tolist()
        entries = {lib.chl_search_word(self._handle, id_): id_ for id_ in ids if id_ != 0}
        symbols = SymbolTable.__new__(SymbolTable)
        symbols.__setstate__((SymbolTable._PICKLE_VERSION, {b"<eps>": 0} | entries))
        return replace(result, lattice=lattice, symbols=symbols)


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")
