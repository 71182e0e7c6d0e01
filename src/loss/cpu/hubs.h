// Factors out the arcs that several states have in common.
//
// In an n-gram denominator, the states of one history differ in how they were entered or whether a
// blank has passed, but they go on by nearly the same arcs. A "hub" is a new state that has those
// arcs once. Its members reach it by an arc of probability one that takes no frame, so each pass
// finds the hubs' values before the states'.
#ifndef CHL_LOSS_CPU_HUBS_H
#define CHL_LOSS_CPU_HUBS_H

#include "loss/sparse.h"

// `outgoing` is square, with each row's columns in rising order. So is `out`, whose rows and
// columns from `first_hub` on are the hubs. There are none unless they save a good part of the
// arcs.
CHL_MUST_USE chl_status chl_add_hubs(chl_sparse *out, const chl_sparse *outgoing, int32_t first_hub,
                                     chl_arena *arena);

#endif
