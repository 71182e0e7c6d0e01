#ifndef CHL_FST_PRUNE_H
#define CHL_FST_PRUNE_H

#include "fst/fst.h"

// Keeps the arcs, states and final weights that lie on a path within `beam` of the best.
CHL_MUST_USE chl_status chl_fst_prune(chl_fst *fst, double beam);

#endif
