// The two kinds of lattice, in tables and inside other objects.
//
// A state-level lattice has transition-ids as input labels and words as output labels. A compact
// one is an acceptor of words, with the transition-ids in the strings of its weights.
#ifndef CHL_LAT_LATTICE_IO_H
#define CHL_LAT_LATTICE_IO_H

#include "fst/io.h"

// Converts a lattice of either kind to `kind`, in place, with Kaldi's numbering of states. Making
// it compact joins each chain of arcs that has at most one word, and sorts the states if it can.
CHL_MUST_USE chl_status chl_lattice_convert(chl_fst *lattice, chl_fst_kind kind);
CHL_MUST_USE chl_status chl_lattice_convert_copy(chl_fst *out, const chl_fst *lattice,
                                                 chl_fst_kind kind);

// chl_read_fst, then conversion to `kind`. Write with chl_write_fst.
CHL_MUST_USE chl_status chl_read_lattice(chl_fst *lattice, chl_input *in, chl_fst_kind kind);

// Each holds a chl_fst and reads both kinds, in text or binary. The first two convert to their own
// kind on reading and on writing; the third converts nothing.
extern const chl_codec chl_lattice_codec;
extern const chl_codec chl_compact_lattice_codec;
extern const chl_codec chl_any_lattice_codec;

#endif
