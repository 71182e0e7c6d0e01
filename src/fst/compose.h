#ifndef CHL_FST_COMPOSE_H
#define CHL_FST_COMPOSE_H

#include "fst/fst.h"

// Replaces `out`, which may be either operand, with a connected graph that has one path for each
// pair of a path of `first` and a path of `second` that reads what the former writes. It starts at
// state 0, has the kind of `first`, and is empty if there is no such pair. Strings are dropped.
//
// `second` must be sorted by input label and have no input epsilons, so no filter is needed. Each
// arc of `first` costs a binary search in it, which suits a small graph against a large one. Gives
// CHL_LIMIT on reaching more than `max_states` pairs of states.
CHL_MUST_USE chl_status chl_fst_compose(chl_fst *out, const chl_fst *first, const chl_fst *second,
                                        int32_t max_states);

#endif
