// Determinisation of a transducer in the log semiring, with the removal of its input epsilons
// (Mohri, Pereira and Riley, 2008). Kaldi's counterpart is `fstdeterminizestar --use-log=true`.
#ifndef CHL_FST_DETERMINIZE_TRANSDUCER_H
#define CHL_FST_DETERMINIZE_TRANSDUCER_H

#include "fst/fst.h"
#include "fst/lazy.h"

typedef struct {
  int32_t max_states;
  // An arc writes at most one label. If more are due, the others get arcs with no input, or, if
  // this is set, wait for later arcs whose input labels are positive.
  bool defers_output;
} chl_transducer_options;

// Replaces `out` with a graph that has one path for each input sequence, with the summed
// probability of those that `fst` has. It starts at state 0, and keeps any dead ends. Input labels
// may be negative. Each cost of `fst` is first rounded to a multiple of 2^-14.
//
// An input sequence with two outputs gives CHL_INVALID. A graph with no deterministic equivalent
// gives CHL_LIMIT.
CHL_MUST_USE chl_status chl_determinize_transducer(chl_fst *out, const chl_lazy_fst *fst,
                                                   chl_transducer_options options);

#endif
