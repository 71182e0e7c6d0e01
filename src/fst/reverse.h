#ifndef CHL_FST_REVERSE_H
#define CHL_FST_REVERSE_H

#include "fst/fst.h"

// Turns every arc round, so that the arcs of a state in `out` are those that entered it. States
// keep their numbers. `out` has no start and no strings, and its one final state is the old start.
CHL_MUST_USE chl_status chl_fst_reverse_arcs(chl_fst *out, const chl_fst *fst);

// Much smaller than the reversed arcs, for when labels and weights do not matter: the arcs that
// enter state s leave states[begin[s]] up to states[begin[s + 1]].
typedef struct {
  size_t *begin;
  int32_t *states;
} chl_sources;

// The arena owns the result.
CHL_MUST_USE chl_status chl_fst_list_sources(chl_sources *out, const chl_fst *fst,
                                             chl_arena *arena);

// Turns every path round, in place, and drops the strings. The start is a new, last state, with an
// epsilon arc to each state that was final.
CHL_MUST_USE chl_status chl_fst_reverse(chl_fst *fst);

#endif
