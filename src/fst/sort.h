// Ordering states and arcs.
#ifndef CHL_FST_SORT_H
#define CHL_FST_SORT_H

#include "fst/fst.h"

// Whether every arc leads to a higher state.
bool chl_fst_is_top_sorted(const chl_fst *fst);

// Lists all the states as OpenFst's depth-first search finds them. It begins at the start, and then
// at each state not yet seen.
CHL_MUST_USE chl_status chl_fst_discovery_order(chl_ints *order, const chl_fst *fst);

// Lists all the states in the reverse of the order in which that search finishes them, so those
// after the start are the ones it reaches. If the graph is acyclic, every arc leads forward.
CHL_MUST_USE chl_status chl_fst_depth_first_order(chl_ints *order, bool *acyclic,
                                                  const chl_fst *fst);

// As above, but a cycle fails with CHL_INVALID.
CHL_MUST_USE chl_status chl_fst_top_order(chl_ints *order, const chl_fst *fst);

// Makes state order[i] state i. `order` lists every state once.
CHL_MUST_USE chl_status chl_fst_sort_states(chl_fst *fst, const int32_t *order);

// Numbers the states by chl_fst_top_order, unless they are already sorted. If all are reachable,
// the start becomes state 0.
CHL_MUST_USE chl_status chl_fst_top_sort(chl_fst *fst);

typedef enum { CHL_INPUT_LABELS, CHL_OUTPUT_LABELS } chl_fst_side;

// Sorts each state's arcs by the label on `side`, then by the other. Stable.
CHL_MUST_USE chl_status chl_fst_sort_arcs(chl_fst *fst, chl_fst_side side);

#endif
