// Lattices of the two kinds in convert.h, in tables and inside other objects.
#ifndef CHL_LAT_LATTICE_IO_H
#define CHL_LAT_LATTICE_IO_H

#include "fst/io.h"

// chl_read_fst, then conversion to `kind`. Write with chl_write_fst.
CHL_MUST_USE chl_status chl_read_lattice(chl_fst *lattice, chl_input *in, chl_fst_kind kind);

// Each holds a chl_fst and reads both kinds, in text or binary. The first two convert to their own
// kind on reading and on writing; the third converts nothing.
extern const chl_codec chl_lattice_codec;
extern const chl_codec chl_compact_lattice_codec;
extern const chl_codec chl_any_lattice_codec;

#endif
