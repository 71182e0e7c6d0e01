"""Training examples ("egs") and their supervision."""

import ctypes
import itertools
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._abi import egs as egs_abi
from ._abi import table as table_abi
from ._library import (
    StrPath,
    as_floats,
    as_integer,
    as_integers,
    check_type,
    copy_array,
    encode,
    lib,
)
from ._object import Object, new_object
from .graph import Graph
from .lang import as_object
from .lattice import Lattice


def _pointers(objects: Sequence[Object], cls: type[Object]) -> ctypes.Array[Any]:
    for item in objects:
        check_type(item, cls)
    pointer_type = table_abi.POINTER_TYPES[cls._TYPE]
    return (pointer_type * len(objects))(*(item._handle._as_parameter_ for item in objects))


class _Sequences(Object):
    """Supervision of either kind: one or more sequences of equal length."""

    _info: Any

    @property
    def weight(self) -> float:
        return float(self._info.weight)

    @property
    def num_sequences(self) -> int:
        return int(self._info.num_sequences)

    @property
    def num_frames(self) -> int:
        """Of each sequence, after subsampling."""
        return int(self._info.num_frames)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.num_sequences} x {self.num_frames} frames>"


class Supervision(_Sequences):
    """Chain supervision. The constructor makes it for one sequence, from an acceptor of pdf + 1.

    A constrained graph is acyclic and has `num_frames` arcs on every path. An unconstrained or
    end-to-end one may have cycles.
    """

    _TYPE = table_abi.TYPE_SUPERVISION

    def __init__(
        self,
        graph: Graph | StrPath,
        num_frames: int,
        num_pdfs: int,
        *,
        weight: float = 1.0,
        constrained: bool = False,
    ) -> None:
        graph = as_object(graph, Graph)
        info = egs_abi.SupervisionInfo(
            weight=weight,
            num_sequences=1,
            num_frames=as_integer(num_frames, "num_frames"),
            num_pdfs=as_integer(num_pdfs, "num_pdfs"),
            constrained=constrained,
        )
        self._handle = new_object(self._TYPE)
        lib.chl_supervision_from_graphs(self._handle, info, _pointers([graph], Graph))

    @classmethod
    def merge(cls, members: Sequence["Supervision"]) -> "Supervision":
        """The members must agree in kind, weight, length and pdfs."""
        merged = cls._empty()
        lib.chl_supervision_merge(merged._handle, _pointers(members, cls), len(members))
        return merged

    @cached_property
    def _info(self) -> egs_abi.SupervisionInfo:
        info = egs_abi.SupervisionInfo()
        lib.chl_supervision_get_info(info, self._handle)
        return info

    @property
    def num_pdfs(self) -> int:
        return int(self._info.num_pdfs)

    @property
    def constrained(self) -> bool:
        return bool(self._info.constrained)

    @cached_property
    def graphs(self) -> tuple[Graph, ...]:
        """If constrained, one graph through all the sequences in turn; otherwise one for each."""
        count = 1 if self.constrained else self.num_sequences
        lent = (lib.chl_supervision_get_graph(self._handle, index) for index in range(count))
        return tuple(map(Graph._copy_of, lent))


class DiscriminativeSupervision(_Sequences):
    """Supervision for MMI, sMBR and MPE."""

    _TYPE = table_abi.TYPE_DISC_SUPERVISION

    @cached_property
    def _info(self) -> egs_abi.DiscSupervisionInfo:
        info = egs_abi.DiscSupervisionInfo()
        lib.chl_disc_supervision_get_info(info, self._handle)
        return info

    @property
    def alignment(self) -> NDArray[np.int32]:
        """The reference's transition-ids, [sequences, frames]."""
        return copy_array(self._info.alignment, np.int32, self.num_sequences, self.num_frames)

    @cached_property
    def lattice(self) -> Lattice:
        """The competitors, through all the sequences in turn."""
        return Lattice._copy_of(self._info.lattice)


class ExampleInput(NamedTuple):
    features: NDArray[np.float32]
    """[rows, dimension]."""
    indexes: NDArray[np.int32]
    """[rows, 3]: each row's sequence, its frame, and Kaldi's spare index, which is usually 0."""


class ExampleOutput(NamedTuple):
    """Output frame i lies at input frame `first_frame + i * frame_step`."""

    supervision: Supervision | DiscriminativeSupervision
    first_frame: int = 0
    frame_step: int = 3
    deriv_weights: NDArray[np.float32] | None = None
    """[sequences, frames]."""


def _describe_input(name: str, part: ExampleInput, arrays: list[Any]) -> egs_abi.ExampleInputInfo:
    """Adds what the result points to, to `arrays`."""
    features = as_floats(part.features, "features", 2)
    rows, cols = features.shape
    if np.shape(part.indexes) != (rows, 3):
        raise ValueError(f"{name}: indexes need shape {(rows, 3)}, not {np.shape(part.indexes)}")
    indexes = as_integers(np.ravel(part.indexes), "indexes")
    arrays += [features, indexes]
    return egs_abi.ExampleInputInfo(
        name=encode(name),
        rows=rows,
        cols=cols,
        features=features.ctypes.data,
        indexes=indexes.ctypes.data,
    )


def _describe_output(
    name: str, part: ExampleOutput, arrays: list[Any]
) -> egs_abi.ExampleOutputInfo:
    supervision = part.supervision
    info = egs_abi.ExampleOutputInfo(
        name=encode(name),
        first_frame=as_integer(part.first_frame, "first_frame"),
        frame_step=as_integer(part.frame_step, "frame_step"),
    )
    if isinstance(supervision, DiscriminativeSupervision):
        info.discriminative = supervision._handle._as_parameter_
    else:
        check_type(supervision, Supervision)
        info.chain = supervision._handle._as_parameter_
    if part.deriv_weights is not None:
        shape = (supervision.num_sequences, supervision.num_frames)
        if np.shape(part.deriv_weights) != shape:
            raise ValueError(f"{name}: deriv_weights need shape {shape}")
        arrays.append(as_floats(np.transpose(part.deriv_weights), "deriv_weights", 2))
        info.deriv_weights = arrays[-1].ctypes.data
    return info


def _copy_output(info: egs_abi.ExampleOutputInfo) -> ExampleOutput:
    supervision = (
        Supervision._copy_of(info.chain)
        if info.chain
        else DiscriminativeSupervision._copy_of(info.discriminative)
    )
    weights = None
    if info.deriv_weights:
        shape = (supervision.num_frames, supervision.num_sequences)
        weights = copy_array(info.deriv_weights, np.float32, *shape).T
        weights.flags.writeable = False
    return ExampleOutput(supervision, info.first_frame, info.frame_step, weights)


class Example(Object):
    """A chain or discriminative example, single or merged, with inputs and outputs by name.

    Its arrays are read-only: to change an example, make another from its parts.
    """

    _TYPE = table_abi.TYPE_EXAMPLE

    def __init__(
        self, inputs: Mapping[str, ExampleInput], outputs: Mapping[str, ExampleOutput]
    ) -> None:
        arrays: list[Any] = []
        ins = [ctypes.pointer(_describe_input(*item, arrays)) for item in inputs.items()]
        outs = [ctypes.pointer(_describe_output(*item, arrays)) for item in outputs.items()]
        self._handle = new_object(self._TYPE)
        lib.chl_example_from_parts(
            self._handle,
            (ctypes.POINTER(egs_abi.ExampleInputInfo) * len(ins))(*ins),
            len(ins),
            (ctypes.POINTER(egs_abi.ExampleOutputInfo) * len(outs))(*outs),
            len(outs),
        )

    @classmethod
    def merge(cls, members: Sequence["Example"]) -> "Example":
        """Merges examples of one structure into a minibatch, as nnet3-chain-merge-egs does."""
        merged = cls._empty()
        lib.chl_example_merge(merged._handle, _pointers(members, cls), len(members))
        return merged

    @cached_property
    def inputs(self) -> Mapping[str, ExampleInput]:
        inputs: dict[str, ExampleInput] = {}
        for index in itertools.count():
            if not lib.chl_example_get_input(
                info := egs_abi.ExampleInputInfo(), self._handle, index
            ):
                break
            features = np.empty((info.rows, info.cols), np.float32)
            indexes = np.empty((info.rows, 3), np.int32)
            info.features, info.indexes = features.ctypes.data, indexes.ctypes.data
            lib.chl_example_get_input(info, self._handle, index)
            features.flags.writeable = indexes.flags.writeable = False
            inputs[os.fsdecode(info.name)] = ExampleInput(features, indexes)
        return MappingProxyType(inputs)

    @cached_property
    def outputs(self) -> Mapping[str, ExampleOutput]:
        outputs: dict[str, ExampleOutput] = {}
        for index in itertools.count():
            if not lib.chl_example_get_output(
                info := egs_abi.ExampleOutputInfo(), self._handle, index
            ):
                break
            outputs[os.fsdecode(info.name)] = _copy_output(info)
        return MappingProxyType(outputs)

    def __repr__(self) -> str:
        parts = [f"{name}: {part.features.shape}" for name, part in self.inputs.items()]
        parts += [f"{name}: {part.supervision}" for name, part in self.outputs.items()]
        return f"<Example with {', '.join(parts)}>"
