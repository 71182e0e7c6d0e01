"""Warns of calls of the chain loss that work, but are probably mistakes."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .graph import Graph

_LIKELY_CAUSES = {  # By SequenceStatus.
    1: "their outputs hold NaN or infinity: has the network diverged?",
    2: "their graphs have no path of their length: are the outputs subsampled too much, or the "
    "lengths or transcripts wrong?",
    3: "their lengths do not fit the outputs or the supervision: are they lengths before "
    "subsampling, or was the supervision packed by another release?",
}

# Fewer sequences than this can fail, or score above zero, by chance.
_LEAST_SEQUENCES = 8


def _is_normalization(graph: Graph) -> bool:
    """It is den.fst with every state final, and a new start that leads nearly anywhere."""
    return bool(
        np.count_nonzero(graph.sources == graph.start) >= graph.num_states
        and not (graph.destinations == graph.start).any()
        and not np.delete(graph.final_costs, graph.start).any()
    )


def _is_language_model(graph: Graph) -> bool:
    """Each state's probabilities sum to one, as in den.fst, but few states have an HMM's loop."""
    loops = np.unique(graph.sources[graph.sources == graph.destinations])
    if graph.num_states < 10 or 5 * len(loops) >= graph.num_states:
        return False
    totals = np.bincount(graph.sources, np.exp(-graph.costs), graph.num_states)
    return bool(np.abs(totals + np.exp(-graph.final_costs) - 1).max() < 1e-3)


def check_denominator(graph: Graph, name: str) -> None:
    for kind, test in (("normalization", _is_normalization), ("phone_lm", _is_language_model)):
        if test(graph):
            message = f"{name} looks like a {kind}.fst, but the loss needs the den.fst beside it"
            warnings.warn(message, stacklevel=3)


def _is_log_softmax(row: NDArray[np.float32]) -> bool:
    """The tolerance allows for bfloat16."""
    return bool(np.isfinite(row).all() and abs(np.logaddexp.reduce(row, dtype=float)) < 0.02)


class MistakeMonitor:
    """Looks at some of the calls with one denominator, and gives each warning at most once."""

    def __init__(self) -> None:
        self.pending: Any = None  # For torch: a sample that is still on its way from a GPU.
        self._calls = self._samples = self._last_sampled = self._too_long_in_a_row = 0
        self._warned: set[str] = set()
        self._recent: list[NDArray[Any]] = []

    def count_call(self) -> bool:
        """Whether to sample this call: each of the first few, and then now and again."""
        self._calls += 1
        gap = 1 if self._samples < _LEAST_SEQUENCES else 32
        if self.pending is not None or self._calls < self._last_sampled + gap:
            return False
        self._samples, self._last_sampled = self._samples + 1, self._calls
        return True

    def inspect(self, results: NDArray[Any], row: NDArray[np.float32], frames: int | None) -> None:
        """Takes a call's chl_sequence_results and one frame of its outputs.

        `frames` is that of the outputs, or None if the caller gave lengths and so expects padding.
        """
        supervised = int(results["frames"].max())
        too_long = frames is not None and 2 * frames >= 3 * supervised
        self._too_long_in_a_row = self._too_long_in_a_row + 1 if too_long else 0
        if self._too_long_in_a_row >= 3:  # Padding can do it to one short minibatch.
            self._warn(
                "subsampling",
                f"the outputs have {frames} frames but the supervision only {supervised}, and the "
                "rest are ignored: does the network lack its frame subsampling? If they are "
                "padding, pass `lengths`",
            )
        good = results[results["status"] == 0]
        penalty, objective = -good["out_of_range_term"].sum(), abs(good["objective"].sum())
        if penalty > 0.1 * objective and _is_log_softmax(row):
            self._warn(
                "log-softmax",
                f"the outputs are a log-softmax, and the penalty on those below -30 is "
                f"{penalty:.3g} beside an objective of {objective:.3g}: remove the log-softmax, or "
                "pass out_of_range_regularize=0",
            )
        self._recent.append(results)
        if sum(map(len, self._recent)) >= _LEAST_SEQUENCES:
            recent, self._recent = self._recent, []
            self._inspect_totals(np.concatenate(recent))

    def _inspect_totals(self, results: NDArray[Any]) -> None:
        good = results[results["status"] == 0]
        if 2 * len(good) < len(results):
            ((status, _),) = Counter(filter(None, results["status"].tolist())).most_common(1)
            self._warn(
                "failures",
                f"{len(results) - len(good)} of {len(results)} sequences failed, and got no "
                f"gradient, mostly because {_LIKELY_CAUSES[status]}",
            )
        weight = good["weight"].sum()
        if weight > 0 and (per_frame := good["objective"].sum() / weight) > 0.01:
            self._warn(
                "positive",
                f"the objective is positive, {per_frame:.3g} a frame, so the numerators probably "
                "lack the denominator's weights: normalise them with chainlat.Normalizer",
            )

    def _warn(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warnings.warn(f"chain loss: {message}", stacklevel=4)
