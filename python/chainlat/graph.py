"""Weighted graphs, such as a denominator or a numerator."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._abi import graph as graph_abi
from ._abi import table as table_abi
from ._library import as_floats, as_integers, lib
from ._object import Object, new_object

FinalCosts = Mapping[int, float] | ArrayLike


class Automaton(Object):
    """The states and arcs of a Graph or a Lattice, as read-only arrays ordered by source state."""

    @staticmethod
    def _add_final_costs(arrays: dict[str, NDArray[Any]], start: int, costs: FinalCosts) -> None:
        """A mapping does not tell the number of states, so then the highest one in use does."""
        starts = as_integers([start], "start")
        if not isinstance(costs, Mapping):
            arrays["final_graph_costs"] = as_floats(costs, "final_costs")
            return
        finals = as_integers(list(costs), "final states")
        if (finals < 0).any():
            raise ValueError("a final state is negative")
        in_use = np.concatenate([starts, finals, arrays["sources"], arrays["destinations"]])
        arrays["final_graph_costs"] = np.full(int(in_use.max(initial=-1)) + 1, np.inf, np.float32)
        arrays["final_graph_costs"][finals] = list(costs.values())

    def _build(self, kind: int, start: int, arrays: dict[str, NDArray[Any]]) -> None:
        """`arrays` holds fields of chl_graph_arrays."""
        fields = graph_abi.GraphArrays(
            kind=kind,
            start=start,
            num_states=len(arrays["final_graph_costs"]),
            num_arcs=len(arrays["sources"]),
            num_symbols=len(arrays.get("symbols", ())),
        )
        layout = _array_layout(fields)
        for name, array in arrays.items():
            if len(array) != layout[name][0]:
                raise ValueError(
                    f"{fields.num_arcs} arcs and {fields.num_states} states need "
                    f"{layout[name][0]} {name.replace('_', ' ')}, not {len(array)}"
                )
            setattr(fields, name, array.ctypes.data)
        self._handle = new_object(self._TYPE)
        lib.chl_graph_from_arrays(self._handle, fields)

    @cached_property
    def _counts(self) -> graph_abi.GraphArrays:
        counts = graph_abi.GraphArrays()
        lib.chl_graph_to_arrays(counts, self._handle)
        return counts

    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        layout = _array_layout(self._counts)
        arrays: dict[str, NDArray[Any]] = {name: np.empty(*form) for name, form in layout.items()}
        fields = graph_abi.GraphArrays(
            **{name: array.ctypes.data for name, array in arrays.items()}
        )
        lib.chl_graph_to_arrays(fields, self._handle)
        for array in arrays.values():
            array.flags.writeable = False
        return arrays

    @property
    def num_states(self) -> int:
        return int(self._counts.num_states)

    @property
    def num_arcs(self) -> int:
        return int(self._counts.num_arcs)

    @property
    def start(self) -> int:
        """The start state, or -1 if there is none."""
        return int(self._counts.start)

    @property
    def sources(self) -> NDArray[np.int32]:
        return self._arrays["sources"]

    @property
    def destinations(self) -> NDArray[np.int32]:
        return self._arrays["destinations"]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.num_states} states and {self.num_arcs} arcs>"


def _array_layout(counts: graph_abi.GraphArrays) -> dict[str, tuple[int, type]]:
    """The length and type of each array."""
    arcs, states = counts.num_arcs, counts.num_states
    return {
        "sources": (arcs, np.int32),
        "destinations": (arcs, np.int32),
        "input_labels": (arcs, np.int32),
        "output_labels": (arcs, np.int32),
        "graph_costs": (arcs, np.float32),
        "acoustic_costs": (arcs, np.float32),
        "final_graph_costs": (states, np.float32),
        "final_acoustic_costs": (states, np.float32),
        "string_offsets": (arcs + states + 1, np.int64),
        "symbols": (counts.num_symbols, np.int32),
    }


class Graph(Automaton):
    """A graph with one cost, a negated natural logarithm, on each arc.

    Arc i leads from `sources[i]` to `destinations[i]`. For the loss, its label is pdf + 1, and 0 is
    epsilon. `final_costs` maps the final states to their costs, or has an item for every state,
    infinite for those that are not final. Arcs may come in any order.
    """

    _TYPE = table_abi.TYPE_GRAPH

    def __init__(
        self,
        sources: ArrayLike,
        destinations: ArrayLike,
        labels: ArrayLike,
        costs: ArrayLike | None = None,
        *,
        final_costs: FinalCosts,
        start: int = 0,
        output_labels: ArrayLike | None = None,
    ) -> None:
        arrays: dict[str, NDArray[Any]] = {
            "sources": as_integers(sources, "sources"),
            "destinations": as_integers(destinations, "destinations"),
            "input_labels": as_integers(labels, "labels"),
        }
        if costs is not None:
            arrays["graph_costs"] = as_floats(costs, "costs")
        if output_labels is not None:
            arrays["output_labels"] = as_integers(output_labels, "output_labels")
        self._add_final_costs(arrays, start, final_costs)
        self._build(graph_abi.GRAPH_TROPICAL, start, arrays)

    @property
    def labels(self) -> NDArray[np.int32]:
        return self._arrays["input_labels"]

    @property
    def output_labels(self) -> NDArray[np.int32]:
        return self._arrays["output_labels"]

    @property
    def costs(self) -> NDArray[np.float32]:
        return self._arrays["graph_costs"]

    @property
    def final_costs(self) -> NDArray[np.float32]:
        return self._arrays["final_graph_costs"]
