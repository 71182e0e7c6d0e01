#ifndef CHL_FST_LOCAL_EPSILONS_H
#define CHL_FST_LOCAL_EPSILONS_H

#include "fst/fst.h"

// Removes those epsilons of a connected tropical transducer that can go without adding arcs. An arc
// is joined with the arcs of its destination if that has only one way in or one way out, is not
// final, and no two labels would fall on one side. Paths keep their labels and costs, and the
// result starts at state 0. Kaldi's counterpart is `fstrmepslocal`.
CHL_MUST_USE chl_status chl_fst_remove_local_epsilons(chl_fst *fst);

#endif
