// Moving the costs of a tropical graph along its paths, in place.
//
// Given a potential V(s) for each state, an arc from s to t gains V(t) - V(s) and the final cost of
// s gains -V(s). The sums telescope, so every path's cost changes by the same -V(start).
#ifndef CHL_FST_PUSH_H
#define CHL_FST_PUSH_H

#include "fst/fst.h"

typedef enum { CHL_KEEP_TOTAL, CHL_REMOVE_TOTAL } chl_push_total;

// V(s) is the best cost from s to the end, which then becomes zero: at the start too if the total
// is removed. The graph must be connected; a cycle of negative cost gives CHL_INVALID.
CHL_MUST_USE chl_status chl_fst_push(chl_fst *fst, chl_push_total total);

// Makes the probabilities that leave each state, the final one included, have the same sum, and
// keeps the cost of every path. Unlike pushing in the log semiring, this works even if the sum over
// all paths diverges. The graph must be connected.
//
// Let P(s, t) be the probability of going from s to t, where ending counts as going to the start.
// If P v = lambda v, then V = -log v makes every sum lambda. The power method finds v, in at most
// 200 passes over the arcs; if it has not converged by then, the sums are only nearly equal.
CHL_MUST_USE chl_status chl_fst_push_stochastic(chl_fst *fst);

#endif
