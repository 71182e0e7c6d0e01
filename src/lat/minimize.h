#ifndef CHL_LAT_MINIMIZE_H
#define CHL_LAT_MINIMIZE_H

#include "fst/fst.h"

// Takes a result of chl_lattice_determinize. Moves its frames and costs as near to the start as
// they can go, then merges the states whose futures are the same, with costs within `delta`.
CHL_MUST_USE chl_status chl_lattice_minimize(chl_fst *lattice, float delta);

#endif
