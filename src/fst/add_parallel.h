// Clean-up that keeps the total probability of every label sequence of a tropical acceptor, where
// fst/epsilon.h would keep only that of its best path.
#ifndef CHL_FST_ADD_PARALLEL_H
#define CHL_FST_ADD_PARALLEL_H

#include "fst/fst.h"

// Replaces the arcs of a state that share a label and a destination with one of their summed
// probability. Epsilon counts as a label. Arcs end in order of label, and then of destination.
void chl_fst_add_parallel_arcs(chl_fst *fst);

// As chl_fst_remove_epsilons, but alternatives add up. The sum over a cycle of epsilons may have no
// limit, so a graph with one keeps its best paths, with a warning.
CHL_MUST_USE chl_status chl_fst_remove_epsilons_adding(chl_fst *fst);

#endif
