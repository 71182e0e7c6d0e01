#ifndef CHL_CHAIN_INITIAL_PROBS_H
#define CHL_CHAIN_INITIAL_PROBS_H

#include "fst/fst.h"

// The probability of being in each state of a denominator graph when a chunk begins, as Kaldi
// defines it: the mean occupancy over the first 100 frames from the start state. `out` has one
// entry for each state, and sums to one.
CHL_MUST_USE chl_status chl_initial_probs(float *out, const chl_fst *den);

#endif
