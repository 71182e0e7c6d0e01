#ifndef CHL_FST_BREADTH_FIRST_H
#define CHL_FST_BREADTH_FIRST_H

#include "fst/fst.h"

// Numbers the states in the order that a breadth-first search finds them, and removes those that it
// does not. Arcs keep their order. Takes linear time.
CHL_MUST_USE chl_status chl_fst_sort_breadth_first(chl_fst *fst);

#endif
