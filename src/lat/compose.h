// Composing a lattice's words with a graph, such as a language model or a biasing graph.
#ifndef CHL_LAT_COMPOSE_H
#define CHL_LAT_COMPOSE_H

#include "fst/matcher.h"

enum { CHL_NO_REST_LABEL = -1 };

// Replaces a lattice of either kind with its composition with a tropical graph or a state-level
// lattice. It keeps its kind, and is sorted if it is acyclic. Gives CHL_INVALID if no path is left.
//
// An arc of the graph that reads `rest_label` (OpenFst's rho) reads any word that its state has no
// other arc for, and if it also writes that label it writes the word. This is not for a matcher
// with failure transitions, and takes time in proportion to such arcs times the lattice's words.
CHL_MUST_USE chl_status chl_lattice_compose(chl_fst *lattice, const chl_matcher *graph,
                                            int32_t rest_label);

#endif
