// Composition of transducers and lattices (Mohri, Pereira and Riley, 1996).
#ifndef CHL_FST_COMPOSE_H
#define CHL_FST_COMPOSE_H

#include "fst/matcher.h"

// Replaces `out`, which may be either operand, with a connected graph that has one path for each
// pair of a path of `first` and a path of `second` that reads what the former writes. Either may
// have epsilons. The result starts at state 0, has the kind of `first`, and is empty if there is no
// such pair. If it is a compact lattice, each string is that of `first` and then that of `second`.
//
// Each arc of `first` costs a binary search in `second`, which suits a small graph against a large
// one. Gives CHL_LIMIT on reaching more than `max_states` pairs of states.
CHL_MUST_USE chl_status chl_fst_compose_with(chl_fst *out, const chl_fst *first,
                                             const chl_matcher *second, int32_t max_states);

// The same for an operand that is used once. It must be sorted by input label, or the result is
// CHL_INVALID; checking that reads all of it.
CHL_MUST_USE chl_status chl_fst_compose(chl_fst *out, const chl_fst *first, const chl_fst *second,
                                        int32_t max_states);

#endif
