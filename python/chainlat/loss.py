"""The LF-MMI objective and its derivative, on NumPy arrays."""

import ctypes
import enum
import functools
import itertools
import os
import threading
import weakref
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._abi import loss as loss_abi
from ._library import COMMAND_HINT, Handle, StrPath, as_integer, as_integers, lib
from ._mistakes import MistakeMonitor, check_denominator
from .errors import UnsupportedError
from .graph import Graph
from .packing import Numerators, PackedSupervision, pack_supervision


class SequenceStatus(enum.IntEnum):
    """A sequence that fails gets a zero derivative and an objective of -10 a frame."""

    OK = 0
    NOT_FINITE = 1
    """One of its outputs is NaN or infinite."""
    NO_PATH = 2
    """Its numerator, or the denominator, has no path of its length."""
    BAD_SHAPE = 3
    """Its length does not fit the outputs or the packed supervision."""


class Backend:
    """A denominator graph, prepared for one device."""

    def __init__(self, graph: Graph, num_pdfs: int, config: loss_abi.LossConfig) -> None:
        self._loss = Handle(lib.chl_loss_new, lib.chl_loss_free, graph._handle, num_pdfs, config)
        self._lock = threading.Lock()  # Calls release the GIL, and must not overlap.

    def workspace_size(self, options: loss_abi.LossOptions, shape: loss_abi.BatchShape) -> int:
        size = ctypes.c_size_t()
        with self._lock:
            lib.chl_loss_workspace_size(size, self._loss, options, shape)
        return size.value

    def compute(self, options: loss_abi.LossOptions, call: loss_abi.LossCall) -> None:
        with self._lock:
            lib.chl_loss_compute(self._loss, options, call)


def _read_graph(path: StrPath) -> Graph:
    try:
        return Graph.read(path)
    except UnsupportedError as error:
        if not str(error).endswith(COMMAND_HINT):
            raise
        raise UnsupportedError(f"{error} to Graph.read, and use that graph") from None


class Denominator:
    """A denominator graph, which is prepared once for each device that uses it.

    `graph` is a Graph or the name of a den.fst. `num_pdfs` is the width of the network's output; by
    default, the graph's largest label. To read the graph from a command, use `Graph.read`.

    By default it is Kaldi's denominator for chunks, which may start and end in any state. With
    `exact` it is for whole utterances: paths run from the start state to a final state and pay its
    cost, outputs are not clamped, and there is no leak and no out-of-range penalty.
    """

    def __init__(
        self, graph: Graph | StrPath, num_pdfs: int | None = None, exact: bool = False
    ) -> None:
        self.exact = bool(exact)
        self.graph = graph if isinstance(graph, Graph) else _read_graph(graph)
        if num_pdfs is None:
            num_pdfs = int(self.graph.labels.max(initial=0))
        self.num_pdfs = as_integer(num_pdfs, "num_pdfs")
        self._backends: dict[tuple[int, int, int], Backend] = {}
        # This reports a faulty graph now, not at the first step.
        self._backend(loss_abi.BACKEND_REFERENCE)
        check_denominator(self.graph, "the graph" if graph is self.graph else str(graph))
        self._monitor = MistakeMonitor()
        self._number = next(_numbers)
        denominators[self._number] = self
        # torch.compile compiles anew for each value of a module's integer, but not for each shape.
        self._sizes = np.empty((self._number, self.num_pdfs, 0), np.uint8)

    def _backend(self, kind: int, cuda_device: int = 0, num_threads: int = 1) -> Backend:
        key = (kind, cuda_device, num_threads)
        if key not in self._backends:
            threads = as_integer(num_threads, "num_threads")
            config = loss_abi.LossConfig(
                backend=kind, cuda_device=cuda_device, num_threads=threads, exact=self.exact
            )
            self._backends.setdefault(key, Backend(self.graph, self.num_pdfs, config))
        return self._backends[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return Denominator, (self.graph, self.num_pdfs, self.exact)

    def __repr__(self) -> str:
        kind = ", exact" if self.exact else ""
        return f"<Denominator of {self.graph.num_states} states and {self.num_pdfs} pdfs{kind}>"


# A torch operator takes no Python objects, so it finds its denominator by number.
denominators: weakref.WeakValueDictionary[int, Denominator] = weakref.WeakValueDictionary()
_numbers = itertools.count(2)  # torch.compile treats sizes of 0 and 1 as special.


@functools.lru_cache(maxsize=4)
def _read_denominator(path: str, _modified: int, _size: int) -> Denominator:
    return Denominator(path)


def as_denominator(given: Denominator | StrPath) -> Denominator:
    """A file is read and prepared again only if it has changed."""
    if isinstance(given, Denominator):
        return given
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"expected a Denominator, not {type(given).__name__}")
    if not Path(given).is_file():
        return Denominator(given)
    path = Path(given).resolve()
    return _read_denominator(str(path), path.stat().st_mtime_ns, path.stat().st_size)


class _Packed(Protocol):
    @property
    def num_sequences(self) -> int: ...
    @property
    def num_frames(self) -> int: ...
    @property
    def num_pdfs(self) -> int: ...


def check_outputs(shape: tuple[int, ...], denominator: Denominator) -> None:
    if len(shape) != 3:
        raise ValueError(f"outputs must be [batch, frames, pdfs], but have shape {shape}")
    if shape[2] != denominator._sizes.shape[1]:
        raise ValueError(
            f"outputs of shape {shape} have {shape[2]} pdfs, but the denominator has "
            f"{denominator.num_pdfs}; if its graph lacks the last pdfs, give it `num_pdfs`"
        )


def check_supervision(
    shape: tuple[int, ...], packed: _Packed, lengths_shape: tuple[int, ...] | None
) -> None:
    """C cannot see the sizes of arrays, so they are checked here."""
    sequences, frames, pdfs = shape
    if packed.num_pdfs != pdfs:
        raise ValueError(f"the outputs have {pdfs} pdfs, but the supervision {packed.num_pdfs}")
    if packed.num_sequences != sequences:
        raise ValueError(
            f"the outputs have {sequences} sequences, but the supervision {packed.num_sequences}"
        )
    if lengths_shape is None and packed.num_frames > frames:
        raise ValueError(
            f"the outputs have {frames} frames, but the supervision {packed.num_frames}"
        )
    if lengths_shape is not None and lengths_shape != (sequences,):
        raise ValueError(f"{sequences} sequences cannot have lengths of shape {lengths_shape}")


def loss_options(
    leaky: float, l2: float, out_of_range: float, memory_limit: int
) -> loss_abi.LossOptions:
    if not 0 <= memory_limit < 2**63:
        raise ValueError(f"memory_limit must be a number of bytes, or 0, not {memory_limit}")
    return loss_abi.LossOptions(
        leaky_hmm_coefficient=leaky,
        l2_regularize=l2,
        out_of_range_regularize=out_of_range,
        memory_limit=memory_limit,
    )


class ChainResult(NamedTuple):
    """The first five have an item for each sequence. Larger objectives are better."""

    objective: NDArray[np.float64]
    """Supervision weight * (log p numerator - log p denominator)."""
    l2_term: NDArray[np.float64]
    out_of_range_term: NDArray[np.float64]
    weight: NDArray[np.float64]
    """Supervision weight * frames."""
    status: NDArray[np.int32]
    """A SequenceStatus."""
    derivative: NDArray[np.float32] | None
    """Of the sum of the objectives and the two terms, by the outputs."""
    posteriors: NDArray[np.float32] | None
    """The numerator's, weighted: the targets of a cross-entropy output."""


def _view(array: NDArray[np.float32] | None) -> loss_abi.Tensor:
    if array is None:
        return loss_abi.Tensor()
    _, frames, pdfs = array.shape
    return loss_abi.Tensor(array.ctypes.data, loss_abi.FLOAT32, frames * pdfs, pdfs)


def chain_objective(
    outputs: ArrayLike,
    supervision: PackedSupervision | Numerators,
    denominator: Denominator | StrPath,
    lengths: ArrayLike | None = None,
    *,
    leaky_hmm_coefficient: float = 0.1,
    l2_regularize: float = 0.0,
    out_of_range_regularize: float = 0.01,
    derivative: bool = True,
    posteriors: bool = False,
    backend: Literal["cpu", "reference"] = "cpu",
    num_threads: int = 1,
    memory_limit: int = 0,
) -> ChainResult:
    """The objective of `outputs`, which are [batch, frames, pdfs], on the CPU.

    Args:
        supervision: A `PackedSupervision`, or anything that `pack_supervision` takes.
        denominator: A `Denominator`, or the name of a den.fst.
        lengths: The frames of each sequence; by default the supervision's, or for graphs all.
        leaky_hmm_coefficient: The chance, on each frame, of restarting in the denominator.
        l2_regularize: Scales half the sum of the squared outputs.
        out_of_range_regularize: Penalises the square of an output's excess over 30 in magnitude.
        derivative, posteriors: Whether to compute these fields of the result.
        backend: "reference" is plain float64 code: slow, for checking.
        num_threads: The results do not depend on it.
        memory_limit: Caps the workspace, in bytes, at the price of recomputing; 0 for no cap.
    """
    kinds = {"cpu": loss_abi.BACKEND_CPU, "reference": loss_abi.BACKEND_REFERENCE}
    if backend not in kinds:
        raise ValueError(f"backend must be 'cpu' or 'reference', not {backend!r}")
    scores = np.ascontiguousarray(outputs, np.float32)
    frames = None if lengths is None else as_integers(lengths, "lengths")
    denominator = as_denominator(denominator)
    check_outputs(scores.shape, denominator)
    if not isinstance(supervision, PackedSupervision):
        to_pack = frames if frames is not None else np.full(len(scores), scores.shape[1])
        supervision = pack_supervision(supervision, lengths=to_pack, num_pdfs=denominator.num_pdfs)
    check_supervision(scores.shape, supervision, None if frames is None else frames.shape)

    prepared = denominator._backend(kinds[backend], num_threads=num_threads)
    options = loss_options(
        leaky_hmm_coefficient, l2_regularize, out_of_range_regularize, memory_limit
    )
    shape = loss_abi.BatchShape(*scores.shape[:2], supervision.num_cells)
    workspace = np.empty(prepared.workspace_size(options, shape), np.uint8)
    results = np.empty(len(scores), np.dtype(loss_abi.SequenceResult))
    by_outputs = np.empty_like(scores) if derivative else None
    targets = np.empty_like(scores) if posteriors else None
    call = loss_abi.LossCall(
        shape=shape,
        packed=supervision.data.ctypes.data,
        lengths=None if frames is None else frames.ctypes.data,
        outputs=_view(scores),
        derivative=_view(by_outputs),
        xent_derivative=_view(targets),
        results=results.ctypes.data,
        workspace=workspace.ctypes.data,
        workspace_size=workspace.size,
    )
    prepared.compute(options, call)
    if denominator._monitor.count_call():
        denominator._monitor.inspect(
            results, scores[0, 0], scores.shape[1] if frames is None else None
        )
    columns = {name: results[name].copy() for name in ChainResult._fields[:5]}
    return ChainResult(**columns, derivative=by_outputs, posteriors=targets)
