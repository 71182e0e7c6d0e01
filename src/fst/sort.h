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

// In arcs so sorted, the first of `state` whose label is not below `label`, or else their end.
static inline const chl_arc *chl_arcs_find(const chl_fst *fst, int32_t state, chl_fst_side side,
                                           int32_t label) {
  const chl_arc *low = chl_arcs_begin(fst, state);
  for (size_t count = (size_t)(chl_arcs_end(fst, state) - low); count > 0;) {
    const size_t half = count / 2;
    const bool is_below = (side == CHL_INPUT_LABELS ? low[half].ilabel : low[half].olabel) < label;
    low += is_below ? half + 1 : 0;
    count = is_below ? count - half - 1 : half;
  }
  return low;
}

#endif
