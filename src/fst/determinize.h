#ifndef CHL_FST_DETERMINIZE_H
#define CHL_FST_DETERMINIZE_H

#include "fst/fst.h"

// Leaves a tropical acceptor with one path for each label sequence, at the cost of the best path
// that it had. The result has no epsilons, starts at state 0 and has its arcs in order of label.
// It is connected if the input was. A transducer or a lattice gives CHL_INVALID.
//
// This is the subset construction of Mohri (1997). As in OpenFst, a subset's residual costs are
// rounded to multiples of 1/1024, so a path's cost may move by half of that for each label. The
// result can be exponential in size, or endless for a weighted cyclic graph: more than `max_states`
// states, before or after, gives CHL_LIMIT.
CHL_MUST_USE chl_status chl_fst_determinize(chl_fst *fst, int32_t max_states);

#endif
