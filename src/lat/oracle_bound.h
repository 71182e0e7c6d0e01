// A lower bound on the errors that any path of a lattice makes against the rest of a reference.
#ifndef CHL_LAT_ORACLE_BOUND_H
#define CHL_LAT_ORACLE_BOUND_H

#include "fst/fst.h"

// Sets errors_after[q], for q from 0 to the reference's length, to a bound for the words from q on,
// whatever state the path has come to. It falls by at most 1 from one q to the next. Takes time
// linear in the lattice's size; the bound is weaker where that is not enough.
CHL_MUST_USE chl_status chl_bound_oracle_errors(int32_t *errors_after, const chl_fst *lattice,
                                                chl_span reference);

#endif
