// Best paths, in Kaldi's order on weights, and linear graphs.
#ifndef CHL_FST_PATHS_H
#define CHL_FST_PATHS_H

#include "fst/fst.h"

// A path through a graph: indices of its arcs, and the final state that they lead to.
typedef struct {
  chl_sizes arcs;
  int32_t end;
} chl_route;

// Replaces `path` with a linear graph of the kind of `fst`, whose arc i leads from state i to i + 1
// and has the labels and weight of the route's.
CHL_MUST_USE chl_status chl_fst_follow_route(chl_fst *path, const chl_fst *fst,
                                             const chl_route *route);

// Gives the paths of a graph one by one, best first. The graph may be cyclic.
typedef struct chl_path_search chl_path_search;

// Borrows `fst`. A negative cycle on a successful path fails with CHL_INVALID.
CHL_MUST_USE chl_status chl_path_search_new(chl_path_search **out, const chl_fst *fst);
// The same, but gives only the best path for each sequence of output labels. If the graph is
// cyclic, all its arcs must have output labels.
CHL_MUST_USE chl_status chl_path_search_new_unique(chl_path_search **out, const chl_fst *fst);
// Lends the next path until the next call. Returns CHL_END when none is left.
CHL_MUST_USE chl_status chl_path_search_route(const chl_route **route, chl_path_search *search);
// The same, as a linear graph.
CHL_MUST_USE chl_status chl_path_search_next(chl_fst *path, chl_path_search *search);
void chl_path_search_free(chl_path_search *search);

// The first such path; an empty graph if there is none. `path` must not be `fst`.
CHL_MUST_USE chl_status chl_fst_best_path(chl_fst *path, const chl_fst *fst);

// What a linear graph spells, without epsilons.
typedef struct {
  chl_ints input, output, string;
  chl_weight costs;
} chl_path_symbols;

// Fails with CHL_INVALID unless the graph is one path. An empty graph gives zero `costs`.
CHL_MUST_USE chl_status chl_fst_path_symbols(chl_path_symbols *out, const chl_fst *path);
void chl_path_symbols_clear(chl_path_symbols *symbols);

#endif
