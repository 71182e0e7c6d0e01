"""The LF-MMI loss, and Kaldi's tables, egs and lattices, as NumPy-backed objects.

For training, see `chainlat.torch`. Nothing else imports torch.
"""

from . import profile
from ._library import lib as _lib
from .alignment import *  # noqa: F403
from .decoder import *  # noqa: F403
from .egs import DiscriminativeSupervision, Example, ExampleInput, ExampleOutput, Supervision
from .errors import (
    DeviceError,
    Error,
    FormatError,
    InvalidError,
    LimitError,
    OutOfMemoryError,
    StreamError,
    UnsupportedError,
)
from .graph import Graph
from .lang import SymbolTable, TransitionModel, WordBoundaries
from .lattice import Drawing, FramePosteriors, Lattice, LatticePath, TimedWord, format_ctm
from .loss import ChainResult, Denominator, SequenceStatus, chain_objective
from .normalize import Normalizer
from .packing import PackedSupervision, pack_supervision
from .scoring import *  # noqa: F403
from .tables import (
    ALIGNMENT,
    EXAMPLE,
    GRAPH,
    LATTICE,
    MATRIX,
    SUPERVISION,
    VECTOR,
    RecordType,
    TableLookup,
    TableWriter,
    read_table,
    write_table,
)
from .units import *  # noqa: F403

__version__: str = _lib.chl_version().decode()

__all__ = [
    "ALIGNMENT",
    "EXAMPLE",
    "GRAPH",
    "LATTICE",
    "MATRIX",
    "SUPERVISION",
    "VECTOR",
    "ChainResult",
    "Denominator",
    "DeviceError",
    "DiscriminativeSupervision",
    "Drawing",
    "Error",
    "Example",
    "ExampleInput",
    "ExampleOutput",
    "FormatError",
    "FramePosteriors",
    "Graph",
    "InvalidError",
    "Lattice",
    "LatticePath",
    "LimitError",
    "Normalizer",
    "OutOfMemoryError",
    "PackedSupervision",
    "RecordType",
    "SequenceStatus",
    "StreamError",
    "Supervision",
    "SymbolTable",
    "TableLookup",
    "TableWriter",
    "TimedWord",
    "TransitionModel",
    "UnsupportedError",
    "WordBoundaries",
    "chain_objective",
    "format_ctm",
    "pack_supervision",
    "profile",
    "read_table",
    "write_table",
]
