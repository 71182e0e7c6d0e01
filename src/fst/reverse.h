#ifndef CHL_FST_REVERSE_H
#define CHL_FST_REVERSE_H

#include "fst/fst.h"

// Turns every arc round, so that the arcs of a state in `out` are those that entered it. States
// keep their numbers. `out` has no start and no strings, and its one final state is the old start.
CHL_MUST_USE chl_status chl_fst_reverse_arcs(chl_fst *out, const chl_fst *fst);

// Turns every path round, in place, and drops the strings. The start is a new, last state, with an
// epsilon arc to each state that was final.
CHL_MUST_USE chl_status chl_fst_reverse(chl_fst *fst);

#endif
