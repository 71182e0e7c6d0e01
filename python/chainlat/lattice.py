"""Lattices, and what they say: best paths, posteriors, timed words, oracles and pictures."""

import ctypes
import itertools
import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import errors
from ._abi import graph as graph_abi
from ._abi import lattice as lattice_abi
from ._abi import table as table_abi
from ._buffers import take_array
from ._library import Handle, StrPath, as_floats, as_integer, as_integers, copy_array, lib
from .graph import Automaton, FinalCosts
from .lang import SymbolTable, TransitionModel, WordBoundaries, as_object
from .scoring import MbrResult, OracleResult, word_error_rate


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
    value: SymbolTable | TransitionModel | WordBoundaries | StrPath | None,
    cls: type[SymbolTable | TransitionModel | WordBoundaries],
) -> Handle | None:
    return None if value is None else as_object(value, cls)._handle


def _by_state(values: Mapping[int, Any] | Any, default: Any, num_states: int, name: str) -> Any:
    """Spreads a mapping over the states. Anything else has an item for each already."""
    if not isinstance(values, Mapping):
        return values
    if stray := [state for state in values if state not in range(num_states)]:
        raise ValueError(f"{name} names state {stray[0]}, but there are {num_states} states")
    return [values.get(state, default) for state in range(num_states)]


def _as_strings(
    alignments: Sequence[ArrayLike] | None, count: int, owners: str
) -> list[NDArray[np.int32]]:
    if alignments is None:
        return [np.empty(0, np.int32)] * count
    strings = [as_integers(string, "an alignment") for string in alignments]
    if len(strings) != count:
        raise ValueError(f"{count} {owners} have {len(strings)} alignments")
    return strings


def _check_final_states(arrays: dict[str, NDArray[Any]]) -> None:
    """What was given for a state that is not final would be lost without a word."""
    costs = arrays["final_graph_costs"]
    used = np.zeros(len(costs), bool)
    if "string_offsets" in arrays:
        used |= np.diff(arrays["string_offsets"][len(arrays["sources"]) :]) > 0
    if len(acoustic := arrays.get("final_acoustic_costs", np.empty(0))) == len(costs):
        used |= np.isfinite(acoustic) & (acoustic != 0)
    if (stray := np.flatnonzero(used & np.isposinf(costs))).size > 0:
        raise ValueError(
            f"state {stray[0]} has a final alignment or acoustic cost, but no final cost"
        )


class Lattice(Automaton):
    """A lattice, compact or not. Its methods use the costs as they are, so see `scaled` first.

    The constructor makes a compact one, as `Graph`'s makes a graph. `alignments` holds each arc's
    transition-ids, and `final_costs` are graph costs. `final_acoustic_costs` and `final_alignments`
    complete the final weights; each maps states to values, or has an item for every state.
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
        final_acoustic_costs: FinalCosts | None = None,
        final_alignments: Mapping[int, ArrayLike] | Sequence[ArrayLike] | None = None,
    ) -> None:
        arrays: dict[str, NDArray[Any]] = {
            "sources": as_integers(sources, "sources"),
            "destinations": as_integers(destinations, "destinations"),
            "input_labels": as_integers(words, "words"),
            "graph_costs": as_floats(graph_costs, "graph_costs"),
            "acoustic_costs": as_floats(acoustic_costs, "acoustic_costs"),
        }
        self._add_final_costs(arrays, start, final_costs)
        num_states = len(arrays["final_graph_costs"])
        if final_acoustic_costs is not None:
            costs = _by_state(final_acoustic_costs, 0, num_states, "final_acoustic_costs")
            arrays["final_acoustic_costs"] = as_floats(costs, "final_acoustic_costs")
        if alignments is not None or final_alignments is not None:
            endings = _by_state(final_alignments, (), num_states, "final_alignments")
            strings = _as_strings(alignments, len(arrays["sources"]), "arcs")
            strings += _as_strings(endings, num_states, "states")
            arrays["string_offsets"] = np.cumsum([0, *map(len, strings)], dtype=np.int64)
            arrays["symbols"] = np.concatenate([np.empty(0, np.int32), *strings])
        _check_final_states(arrays)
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

    def pruned(self, beam: float) -> "Lattice":
        """A copy with only what lies on a path within `beam` of the best."""
        copy = Lattice._empty()
        lib.chl_lattice_prune(copy._handle, self._handle, beam)
        return copy

    def determinized(
        self, beam: float = 10.0, *, minimize: bool = False, max_bytes: int | None = 50_000_000
    ) -> "Lattice":
        """A compact lattice with only the best path of each word sequence within `beam`.

        The beam is narrowed, with a warning, to keep within `max_bytes`. Cycles are refused.
        """
        limit = 0 if max_bytes is None else as_integer(max_bytes, "max_bytes")
        settings = lattice_abi.Determinization(beam=beam, max_bytes=limit, minimize=minimize)
        copy, reached = Lattice._empty(), ctypes.c_double()
        lib.chl_lattice_determinize_pruned(copy._handle, reached, self._handle, settings)
        if reached.value < settings.beam:
            message = f"max_bytes narrowed the beam from {beam:g} to {reached.value:g}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return copy

    def mbr(self) -> MbrResult:
        """Minimum Bayes risk decoding. The lattice must be acyclic and have a path."""
        risk = ctypes.c_double()
        entries = take_array(lib.chl_lattice_mbr_decode, lattice_abi.BinEntry, risk, self._handle)
        bins = np.split(entries, np.flatnonzero(np.diff(entries["bin"])) + 1)
        network = [dict(each[["word", "posterior"]].tolist()) for each in bins]
        best = np.concatenate([each[:1] for each in bins])
        best = best[best["word"] != 0]
        return MbrResult(best["word"].copy(), best["posterior"].copy(), risk.value, network)

    def oracle(self, reference: ArrayLike, *, ignore: Iterable[int] = ()) -> OracleResult:
        """The words of the path nearest to `reference`, with those in `ignore` left out of both.

        A reference word that the lattice's table lacks may have any id that is not in use.
        """
        truth, ignored = as_integers(reference, "reference"), as_integers([0, *ignore], "ignore")
        truth = truth[~np.isin(truth, ignored)]
        arguments = (truth.ctypes.data, len(truth), ignored.ctypes.data, len(ignored))
        words = take_array(lib.chl_lattice_oracle_words, np.int32, self._handle, *arguments)
        return OracleResult(words, word_error_rate([truth], [words]))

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

    def frame_posteriors(self, model: TransitionModel | StrPath | None = None) -> FramePosteriors:
        """The posteriors of the transition-ids at each frame or, given a model, of its pdfs."""
        arguments = (self._handle, _handle_of(model, TransitionModel))
        records = take_array(
            lib.chl_lattice_frame_posteriors, lattice_abi.FramePosterior, *arguments
        )
        return FramePosteriors(*(records[name].copy() for name in ("frame", "id", "probability")))

    def timed_words(
        self,
        model: TransitionModel | StrPath | None,
        boundaries: WordBoundaries | StrPath | None,
        *,
        frame_shift: float = 0.03,
        minimum_risk: bool = True,
    ) -> list[TimedWord]:
        """The words with the fewest expected errors, or without `minimum_risk` the best path's.

        `model` and `boundaries` may both be None if the lattice is aligned to words already.
        `frame_shift` is in seconds, and by default that of chain models.
        """
        aligners = (_handle_of(model, TransitionModel), _handle_of(boundaries, WordBoundaries))
        records = take_array(
            lib.chl_lattice_ctm, lattice_abi.CtmWord, self._handle, *aligners, minimum_risk
        )
        return [
            TimedWord(word, begin * frame_shift, (end - begin) * frame_shift, confidence)
            for word, confidence, begin, end in records.tolist()
        ]

    def draw(self, words: SymbolTable | StrPath | None = None) -> Drawing:
        """Shows words by name if given their table, and otherwise by id."""
        return Drawing(self, None if words is None else as_object(words, SymbolTable))

    def _repr_svg_(self) -> str | None:
        return self.draw()._repr_svg_()


def format_ctm(
    key: str, timed_words: Sequence[TimedWord], words: SymbolTable | StrPath | None = None
) -> str:
    """The lines of a CTM file for one utterance, on channel 1."""
    ids = [item.word for item in timed_words]
    names = ids if words is None else as_object(words, SymbolTable).names(ids)
    return "".join(
        f"{key} 1 {item.start:.2f} {item.duration:.2f} {name} {item.confidence:.2f}\n"
        for item, name in zip(timed_words, names, strict=True)
    )
