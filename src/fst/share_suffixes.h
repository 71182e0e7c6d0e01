#ifndef CHL_FST_SHARE_SUFFIXES_H
#define CHL_FST_SHARE_SUFFIXES_H

#include "fst/fst.h"

// Merges states of a tropical transducer that have the same final cost and the same list of arcs,
// in place. Every path keeps its labels and costs, and the states that are left keep their order.
//
// This is Revuz's backward pass (1992), repeated while it pays, since the graph may be cyclic. It
// never merges two copies of a cycle, as chl_fst_merge_states does, but decoding graphs have hardly
// any, and it needs about 24 bytes a state and none for arcs.
CHL_MUST_USE chl_status chl_fst_share_suffixes(chl_fst *fst);

#endif
