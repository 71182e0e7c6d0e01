// Shortest distances, as total costs in double. Linear time if the graph is acyclic; otherwise
// Bellman-Ford, and a cycle of negative cost fails with CHL_INVALID.
#ifndef CHL_FST_DISTANCE_H
#define CHL_FST_DISTANCE_H

#include "fst/fst.h"

// For each state, the cost of the best path from the start; infinite if there is none.
CHL_MUST_USE chl_status chl_fst_costs_from_start(chl_doubles *costs, const chl_fst *fst);

// For each state, the cost of the best path to a final state, with its final weight.
CHL_MUST_USE chl_status chl_fst_costs_to_end(chl_doubles *costs, const chl_fst *fst);

#endif
