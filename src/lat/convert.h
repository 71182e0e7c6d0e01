// Conversion between the two kinds of lattice.
//
// A state-level lattice has transition-ids as input labels and words as output labels. A compact
// one is an acceptor of words, with the transition-ids in the strings of its weights.
#ifndef CHL_LAT_CONVERT_H
#define CHL_LAT_CONVERT_H

#include "fst/fst.h"

// Converts a lattice of either kind to `kind`, in place, with Kaldi's numbering of states. Making
// it compact joins each chain of arcs that has at most one word, and sorts the states if it can.
CHL_MUST_USE chl_status chl_lattice_convert(chl_fst *lattice, chl_fst_kind kind);
CHL_MUST_USE chl_status chl_lattice_convert_copy(chl_fst *out, const chl_fst *lattice,
                                                 chl_fst_kind kind);

#endif
