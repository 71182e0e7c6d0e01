"""One search in C, and the results that it gives."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._abi import decoder as decoder_abi
from ._library import Handle, as_integer, copy_array, lib
from .errors import InvalidError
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
    narrowed: bool = field(default=False, repr=False)
    """The search outgrew its room on a GPU, and narrowed its beam."""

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


class Search:
    """Not for two threads at once."""

    def __init__(self, decoder: Handle, frame_shift: float) -> None:
        self._handle = Handle(lib.chl_search_new, lib.chl_search_free, decoder)
        self.frame_shift = frame_shift
        self._decoder = decoder  # Borrowed by C.
        self._boost: Handle | None = None

    @property
    def address(self) -> int:
        return int(self._handle._as_parameter_.value)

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

    def try_feed(self, frames: NDArray[np.float32]) -> str | None:
        """For one of a batch: returns the fault of a NaN or an infinity, and raises any other."""
        try:
            self.feed(frames)
        except InvalidError as error:
            if (frames < math.inf).all():
                raise
            return str(error)
        return None

    def finish(self) -> None:
        lib.chl_search_finish(self._handle)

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
        shift = self.frame_shift
        return [
            DecodedWord(word, begin * shift, (end - begin) * shift, sure if sure >= 0 else None)
            for word, (begin, end, _, _, sure) in zip(
                _decoded(text).split(" "), rows.tolist(), strict=True
            )
        ]

    def result(self, extras: Extras) -> Hypothesis:
        """Of a finished search."""
        if extras.confidences:
            lib.chl_search_find_confidences(self._handle)
        best = self.best()
        result = Hypothesis(
            _decoded(ctypes.string_at(best.text)),
            self.words(best),
            0.0 - best.graph_cost - best.acoustic_cost,
            best.is_complete,
            self._nbest(extras.nbest),
            narrowed=best.is_narrowed,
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
