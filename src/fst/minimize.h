// Merging the equivalent states of a connected tropical acceptor. Results have their states in
// breadth-first order from state 0, and their arcs in order of label. A transducer or a lattice
// gives CHL_INVALID.
#ifndef CHL_FST_MINIMIZE_H
#define CHL_FST_MINIMIZE_H

#include "fst/fst.h"

// Rounds the costs to multiples of `cost_step`, then merges states that have the same final cost
// and whose arcs have the same labels and costs and lead to merged states. Arcs that become equal
// are kept once, so each label sequence keeps its best cost. The graph need not be deterministic,
// and epsilon counts as a label.
//
// A topologically sorted graph takes one pass. In any other a state is read again when one of its
// destinations changes class, which each does at most log2(states) times.
CHL_MUST_USE chl_status chl_fst_merge_states(chl_fst *fst, float cost_step);

// The same, but each label sequence keeps its total probability: states merge only if they have
// equal arcs equally often, and arcs that become parallel are added up.
CHL_MUST_USE chl_status chl_fst_merge_states_adding(chl_fst *fst, float cost_step);

// Makes a deterministic acceptor minimal: pushes its costs, then merges states with a step of
// 2^-16. The start carries the total cost, so it merges with others only if that is zero. An
// epsilon, or two arcs of a state with one label, give CHL_INVALID.
CHL_MUST_USE chl_status chl_fst_minimize(chl_fst *fst);

#endif
