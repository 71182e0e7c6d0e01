// Removing and renumbering states and arcs, in place. Arcs keep their order, and all of it takes
// linear time. On failure the graph is unchanged.
#ifndef CHL_FST_CONNECT_H
#define CHL_FST_CONNECT_H

#include "fst/fst.h"

// State s becomes new_ids[s], or goes with its arcs if that is CHL_NO_STATE; the ids kept must be 0
// to n - 1, each once. Arc i also goes unless keep_arc[i]; `keep_arc` may be NULL. Removing the
// start state leaves no states.
CHL_MUST_USE chl_status chl_fst_renumber(chl_fst *fst, const int32_t *new_ids,
                                         const bool *keep_arc);

// Removes the states that lie on no path from the start to a final state. The rest keep their
// order, as in OpenFst.
CHL_MUST_USE chl_status chl_fst_connect(chl_fst *fst);

// Removes arc i unless keep_arc[i], and connects what is left.
CHL_MUST_USE chl_status chl_fst_filter_arcs(chl_fst *fst, const bool *keep_arc);

#endif
