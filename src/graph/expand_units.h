// The one path from a graph of units to a graph of a network's columns. Numerators, denominators
// and decoding graphs all take it, so that they cannot disagree.
#ifndef CHL_GRAPH_EXPAND_UNITS_H
#define CHL_GRAPH_EXPAND_UNITS_H

#include "lang/units.h"

// `graph` is tropical, with input labels unit + 1 and no input epsilons. `out` is replaced with a
// graph that takes a frame on every arc, whose input labels are column + 1. An output label and a
// cost go to the unit's first frame. The CTC and chain topologies take time linear in the result.
// CHL_UNITS_GENERAL drops the output labels. `out` must not be `graph`.
CHL_MUST_USE chl_status chl_expand_units(chl_fst *out, const chl_fst *graph,
                                         const chl_units *units);

// Gives every sequence of columns the same total, in fewer arcs if each state has an arc for every
// unit. Where many self-loops would each need a copy of a state's arcs, a unit's last frame leads
// to one copy that they share. Not for CHL_UNITS_GENERAL.
CHL_MUST_USE chl_status chl_expand_dense_units(chl_fst *out, const chl_fst *graph,
                                               const chl_units *units);

#endif
