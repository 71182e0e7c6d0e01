// Small random graphs, and the plain twin of every graph algorithm: listing all paths.
#ifndef TESTS_SUPPORT_GRAPHS_H
#define TESTS_SUPPORT_GRAPHS_H

#include "base/random.h"
#include "fst/fst.h"

// In a random cyclic graph, a path of n arcs costs at least n. So listing those up to this cost
// finds them all.
enum { CYCLIC_COST_LIMIT = 5 };

// Costs are multiples of 1/2, some negative, so sums are exact and ties are common. There are
// epsilons, final strings, arcs of infinite cost and dead ends, and the states are in any order.
chl_fst random_graph(chl_random *random, chl_fst_kind kind, bool cyclic);

// Kaldi's text form, without its first newline.
chl_fst graph_from_text(const char *text, chl_fst_kind kind);
// Valid until the next call.
const char *graph_text(const chl_fst *fst);

typedef struct {
  int32_t size, items[47];
} symbols;

typedef struct {
  double cost, graph;
  symbols string, input, output;
} listed_path;

typedef CHL_VEC(listed_path) path_list;

// The paths that cost up to `max_cost`, in Kaldi's order and then by their labels.
path_list list_paths(const chl_fst *fst, double max_cost);
// The same for either kind of lattice, with the transition-ids as `string` and no `input`.
path_list list_lattice_paths(const chl_fst *lattice, double max_cost);

// Keeps the first path with each sequence of output labels, and of input labels too if `by_input`.
void keep_distinct(path_list *paths, bool by_input);

int compare_weights(const listed_path *a, const listed_path *b);
int compare_paths(const void *first, const void *second);
bool same_symbols(const symbols *a, const symbols *b);
bool has_path(const path_list *paths, const listed_path *path);
// Clears both lists.
void assert_same_paths(path_list got, path_list wanted);

// Fails each allocation of `operation` in turn. It works on a copy of `fst`.
typedef chl_status graph_operation(chl_fst *fst);
void assert_survives_failed_allocations(graph_operation *operation, const chl_fst *fst);

#endif
