"""Lattices, and what they say: best paths, posteriors, timed words and pictures."""

import ctypes
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import errors
from ._abi import graph as graph_abi
from ._abi import lattice as lattice_abi
from ._abi import table as table_abi
from ._library import Handle, as_floats, as_integers, check_type, copy_array, lib
from .graph import Automaton, FinalCosts
from .lang import SymbolTable, TransitionModel, WordBoundaries


class LatticePath(NamedTuple):
    words: NDArray[np.int32]
    alignment: NDArray[np.int32]
    """A transition-id for each frame."""
    graph_cost: float
    acoustic_cost: float


class FramePosteriors(NamedTuple):
    """A sparse [frames, ids] matrix, ordered by frame and then by id."""

    frames: NDArray[np.int32]
    ids: NDArray[np.int32]
    probabilities: NDArray[np.float32]


class TimedWord(NamedTuple):
    """Times are in seconds."""

    word: int
    start: float
    duration: float
    confidence: float


@dataclass(frozen=True)
class Drawing:
    """A picture of a lattice, which a notebook shows. SVG needs Graphviz's `dot` on the PATH."""

    lattice: "Lattice"
    words: SymbolTable | None

    def dot(self) -> str:
        return self._draw(lattice_abi.RENDER_DOT)

    def svg(self) -> str:
        return self._draw(lattice_abi.RENDER_SVG)

    def _draw(self, form: int) -> str:
        words = _handle_of(self.words, SymbolTable)
        draw, free = lib.chl_lattice_render, lib.chl_buffer_free
        with Handle(draw, free, self.lattice._handle, words, form) as text:
            return ctypes.string_at(text._as_parameter_).decode(errors="replace")

    def _repr_svg_(self) -> str | None:
        try:
            return self.svg()
        except errors.UnsupportedError as error:
            logging.getLogger("chainlat").warning("%s", error)
            return None


def _handle_of(
    value: SymbolTable | TransitionModel | WordBoundaries | None, cls: type
) -> Handle | None:
    if value is None:
        return None
    check_type(value, cls)
    return value._handle


def _records(call: Callable[..., Any], record: type, *arguments: Any) -> NDArray[Any]:
    """Copies the array of structs that `call` makes."""
    count = ctypes.c_size_t()
    with Handle(call, lib.chl_buffer_free, count, *arguments) as buffer:
        return copy_array(buffer._as_parameter_.value, np.dtype(record), count.value)


class Lattice(Automaton):
    """A lattice, compact or not. Its methods use the costs as they are, so see `scaled` first.

    The constructor makes a compact one, as `Graph`'s makes a graph. `alignments` holds each arc's
    transition-ids, and final costs are graph costs.
    """

    _TYPE = table_abi.TYPE_LATTICE

    def __init__(
        self,
        sources: ArrayLike,
        destinations: ArrayLike,
        words: ArrayLike,
        graph_costs: ArrayLike,
        acoustic_costs: ArrayLike,
        *,
        final_costs: FinalCosts,
        start: int = 0,
        alignments: Sequence[ArrayLike] | None = None,
    ) -> None:
        arrays: dict[str, NDArray[Any]] = {
            "sources": as_integers(sources, "sources"),
            "destinations": as_integers(destinations, "destinations"),
            "input_labels": as_integers(words, "words"),
            "graph_costs": as_floats(graph_costs, "graph_costs"),
            "acoustic_costs": as_floats(acoustic_costs, "acoustic_costs"),
        }
        self._add_final_costs(arrays, start, final_costs)
        if alignments is not None:
            strings = [as_integers(string, "an alignment") for string in alignments]
            if len(strings) != len(arrays["sources"]):
                raise ValueError(f"{len(arrays['sources'])} arcs have {len(strings)} alignments")
            lengths = [0, *map(len, strings), *[0] * len(arrays["final_graph_costs"])]
            arrays["string_offsets"] = np.cumsum(lengths, dtype=np.int64)
            arrays["symbols"] = np.concatenate([np.empty(0, np.int32), *strings])
        self._build(graph_abi.GRAPH_COMPACT_LATTICE, start, arrays)

    @property
    def compact(self) -> bool:
        return bool(self._counts.kind == graph_abi.GRAPH_COMPACT_LATTICE)

    @property
    def words(self) -> NDArray[np.int32]:
        """Each arc's word, or 0."""
        return self._arrays["output_labels"]

    @property
    def graph_costs(self) -> NDArray[np.float32]:
        return self._arrays["graph_costs"]

    @property
    def acoustic_costs(self) -> NDArray[np.float32]:
        return self._arrays["acoustic_costs"]

    @property
    def final_graph_costs(self) -> NDArray[np.float32]:
        """For each state; infinite if it is not final."""
        return self._arrays["final_graph_costs"]

    @property
    def final_acoustic_costs(self) -> NDArray[np.float32]:
        return self._arrays["final_acoustic_costs"]

    def arc_alignment(self, arc: int) -> NDArray[np.int32]:
        """The transition-ids of an arc: at most one, unless the lattice is compact."""
        arc = range(self.num_arcs)[arc]
        if self.compact:
            return self._string(arc)
        return np.trim_zeros(self._arrays["input_labels"][arc : arc + 1])

    def final_alignment(self, state: int) -> NDArray[np.int32]:
        """The transition-ids that follow the last arc of a path that ends in `state`."""
        return self._string(self.num_arcs + range(self.num_states)[state])

    def _string(self, index: int) -> NDArray[np.int32]:
        begin, end = self._arrays["string_offsets"][index : index + 2]
        return self._arrays["symbols"][begin:end]

    def scaled(
        self, *, lm_scale: float = 1.0, acoustic_scale: float = 1.0, word_penalty: float = 0.0
    ) -> "Lattice":
        """A copy with scaled costs, whose words then cost `word_penalty` more."""
        copy = Lattice._empty()
        lib.chl_lattice_scale(copy._handle, self._handle, lm_scale, acoustic_scale, word_penalty)
        return copy

    def paths(self) -> Iterator[LatticePath]:
        """Every path, best first, each found only when it is asked for."""
        path = lattice_abi.Path()
        with Handle(lib.chl_nbest_new, lib.chl_nbest_free, self._handle) as search:
            while lib.chl_nbest_next(path, search):
                words = copy_array(path.words, np.int32, path.num_words)
                alignment = copy_array(path.alignment, np.int32, path.num_frames)
                yield LatticePath(words, alignment, path.graph_cost, path.acoustic_cost)

    def nbest(self, n: int) -> list[LatticePath]:
        """The `n` best paths. Some may have the same words if the lattice is not determinised."""
        return list(itertools.islice(self.paths(), n))

    def best_path(self) -> LatticePath:
        """Raises InvalidError if there is no path."""
        for path in self.paths():
            return path
        raise errors.InvalidError("the lattice has no path")

    def log_likelihood(self) -> float:
        """The logarithm of the sum over all paths. The lattice must be acyclic and have a path."""
        total = ctypes.c_double()
        lib.chl_lattice_arc_posteriors(None, total, self._handle)
        return total.value

    def arc_posteriors(self) -> NDArray[np.float64]:
        """An item for each arc. The lattice must be acyclic and have a path."""
        posteriors = np.empty(self.num_arcs)
        lib.chl_lattice_arc_posteriors(posteriors.ctypes.data, ctypes.c_double(), self._handle)
        return posteriors

    def frame_posteriors(self, model: TransitionModel | None = None) -> FramePosteriors:
        """The posteriors of the transition-ids at each frame or, given a model, of its pdfs."""
        arguments = (self._handle, _handle_of(model, TransitionModel))
        records = _records(lib.chl_lattice_frame_posteriors, lattice_abi.FramePosterior, *arguments)
        return FramePosteriors(*(records[name].copy() for name in ("frame", "id", "probability")))

    def timed_words(
        self,
        model: TransitionModel | None,
        boundaries: WordBoundaries | None,
        *,
        frame_shift: float = 0.03,
        minimum_risk: bool = True,
    ) -> list[TimedWord]:
        """The words with the fewest expected errors, or without `minimum_risk` the best path's.

        `model` and `boundaries` may both be None if the lattice is aligned to words already.
        `frame_shift` is in seconds, and by default that of chain models.
        """
        aligners = (_handle_of(model, TransitionModel), _handle_of(boundaries, WordBoundaries))
        records = _records(
            lib.chl_lattice_ctm, lattice_abi.CtmWord, self._handle, *aligners, minimum_risk
        )
        return [
            TimedWord(word, begin * frame_shift, (end - begin) * frame_shift, confidence)
            for word, confidence, begin, end in records.tolist()
        ]

    def draw(self, words: SymbolTable | None = None) -> Drawing:
        """Shows words by name if given their table, and otherwise by id."""
        return Drawing(self, words)

    def _repr_svg_(self) -> str | None:
        return self.draw()._repr_svg_()


def format_ctm(key: str, timed_words: Sequence[TimedWord], words: SymbolTable | None = None) -> str:
    """The lines of a CTM file for one utterance, on channel 1."""
    ids = [item.word for item in timed_words]
    return "".join(
        f"{key} 1 {item.start:.2f} {item.duration:.2f} {name} {item.confidence:.2f}\n"
        for item, name in zip(timed_words, words.names(ids) if words else ids, strict=True)
    )
