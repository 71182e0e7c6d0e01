// Epsilon removal in the log semiring, where alternative paths add up instead of competing.
#ifndef CHL_FST_SUM_EPSILONS_H
#define CHL_FST_SUM_EPSILONS_H

#include "fst/fst.h"

// Removes the input epsilons of a tropical graph, keeping the summed probability of every input
// sequence. States keep their numbers. A cycle of epsilons fails with CHL_INVALID.
CHL_MUST_USE chl_status chl_fst_sum_epsilons(chl_fst *out, const chl_fst *fst);

#endif
