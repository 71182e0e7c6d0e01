// Best paths, in Kaldi's order on weights, and linear graphs.
#ifndef CHL_FST_PATHS_H
#define CHL_FST_PATHS_H

#include "fst/fst.h"

// Gives the paths of a graph one by one, best first. The graph may be cyclic.
typedef struct chl_path_search chl_path_search;

// Borrows `fst`. A negative cycle on a successful path fails with CHL_INVALID.
CHL_MUST_USE chl_status chl_path_search_new(chl_path_search **out, const chl_fst *fst);
// The same, but gives only the best path for each sequence of output labels. If the graph is
// cyclic, all its arcs must have output labels.
CHL_MUST_USE chl_status chl_path_search_new_unique(chl_path_search **out, const chl_fst *fst);
// Replaces `path` with a linear graph of the same kind, whose arc i leads from state i to i + 1 and
// has the labels and weight of the original. Returns CHL_END when no path is left.
CHL_MUST_USE chl_status chl_path_search_next(chl_fst *path, chl_path_search *search);
void chl_path_search_free(chl_path_search *search);

// The first such path; an empty graph if there is none. `path` must not be `fst`.
CHL_MUST_USE chl_status chl_fst_best_path(chl_fst *path, const chl_fst *fst);

// Replaces `path` with the linear graph of some arcs of `fst` and a final weight.
CHL_MUST_USE chl_status chl_fst_make_path(chl_fst *path, const chl_fst *fst,
                                          const chl_arc *const *arcs, size_t num_arcs,
                                          chl_weight final);

// What a linear graph spells, without epsilons.
typedef struct {
  chl_ints input, output, string;
  chl_weight costs;
} chl_path_symbols;

// Fails with CHL_INVALID unless the graph is one path. An empty graph gives zero `costs`.
CHL_MUST_USE chl_status chl_fst_path_symbols(chl_path_symbols *out, const chl_fst *path);
void chl_path_symbols_clear(chl_path_symbols *symbols);

#endif
