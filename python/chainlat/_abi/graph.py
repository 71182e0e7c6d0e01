"""chainlat/graph.h"""

from ctypes import POINTER, c_int32, c_int64, c_void_p

from .common import Prototypes, Sized, Status, fields
from .table import Fst

GRAPH_TROPICAL, GRAPH_LATTICE, GRAPH_COMPACT_LATTICE = range(3)


class GraphArrays(Sized):
    _fields_ = fields(
        (c_int32, "kind num_states start"),
        (c_int64, "num_arcs num_symbols"),
        (c_void_p, "sources destinations input_labels output_labels graph_costs acoustic_costs"),
        (c_void_p, "final_graph_costs final_acoustic_costs string_offsets symbols"),
    )


PROTOTYPES: Prototypes = {
    "chl_graph_from_arrays": (Status, Fst, POINTER(GraphArrays)),
    "chl_graph_to_arrays": (Status, POINTER(GraphArrays), Fst),
}
