// Joining the lattices of several systems.
#ifndef CHL_LAT_COMBINE_H
#define CHL_LAT_COMBINE_H

#include "fst/fst.h"

// Changes the final graph costs so that the probabilities of all paths add up to `total`, which is
// positive. MBR decoding of a union of such lattices combines their systems (Xu, Povey, Mangu and
// Zhu, 2011). The lattice may be of either kind, and is left compact and prepared. Fails as
// chl_lattice_prepare and chl_forward_backward do.
CHL_MUST_USE chl_status chl_lattice_normalize(chl_fst *lattice, double total);

// Replaces `out`, which may be one of them, with the paths of `count` compact lattices.
CHL_MUST_USE chl_status chl_lattice_unite(chl_fst *out, const chl_fst *lattices, size_t count);

#endif
