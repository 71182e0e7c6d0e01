#ifndef CHL_FST_EPSILON_H
#define CHL_FST_EPSILON_H

#include "fst/fst.h"

// Whether both labels of some arc are epsilon.
bool chl_fst_has_epsilons(const chl_fst *fst);

// Removes the arcs whose labels are both epsilon, and connects the graph, as OpenFst's RmEpsilon
// does: each state gets the other arcs and final weights of the states that it reaches by epsilons,
// and of arcs with equal labels and destination only the best stays. States keep their order. An
// epsilon cycle of negative cost fails with CHL_INVALID. The result may be quadratic in size.
CHL_MUST_USE chl_status chl_fst_remove_epsilons(chl_fst *fst);

// The same in time and memory linear in the graph's size. If removing them all would need more,
// `removed_all` is false, and only those epsilon arcs go that are the one way into their state.
CHL_MUST_USE chl_status chl_fst_remove_cheap_epsilons(chl_fst *fst, bool *removed_all);

#endif
