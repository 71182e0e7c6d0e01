// Putting a lattice, in place, into the shape that timing and scoring need.
#ifndef CHL_LAT_PREPARE_H
#define CHL_LAT_PREPARE_H

#include "fst/fst.h"

#define CHL_NO_PATH_MESSAGE "the lattice is empty: no path reaches a final state"

// Removes arcs of infinite cost and states that lie on no complete path. Gives CHL_INVALID for a
// cost that is not a number, or if nothing is left.
CHL_MUST_USE chl_status chl_lattice_trim(chl_fst *lattice);

// Trims, and sorts topologically, so the start is state 0. A cycle gives CHL_INVALID too.
CHL_MUST_USE chl_status chl_lattice_prepare(chl_fst *lattice);

// The same, and makes the lattice compact.
CHL_MUST_USE chl_status chl_lattice_prepare_compact(chl_fst *lattice);

// Leaves a trimmed lattice with one final state, which has no arcs and a weight of one. Unless that
// is so already, a new last state takes the final weights on epsilon arcs.
CHL_MUST_USE chl_status chl_lattice_join_final_states(chl_fst *lattice);

#endif
