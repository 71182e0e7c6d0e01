// Running searches in tests.
#ifndef TESTS_SUPPORT_DECODING_H
#define TESTS_SUPPORT_DECODING_H

#include "base/random.h"
#include "io/matrix.h"
#include "search/search.h"

// Log-probabilities: the log-softmax of normal values times `spread`.
chl_matrix random_outputs(chl_random *random, int32_t frames, int32_t columns, double spread);

enum { RANDOM_GRAPH_COLUMNS = 3 };

// Epsilon arcs lead forwards in a shuffled order of the states. Some costs are negative.
chl_fst random_decoding_graph(chl_random *random, int32_t count, int32_t num_arcs);

// Options with which nothing is pruned.
chl_search_options wide_options(const chl_decoder *decoder);

// Feeds `chunk` frames at a time, and checks after each that the stable words have stayed. Returns
// the finished hypothesis.
chl_hypothesis run_search(chl_search *search, const chl_search_options *options,
                          const chl_boost *boost, const chl_matrix *outputs, int32_t chunk);

// The least cost that a plain enumeration has found for each text. A zeroed table is empty.
typedef struct {
  chl_intern texts;
  chl_doubles costs;
} text_costs;

// With `sums`, it adds probabilities instead.
void note_text(text_costs *table, const char *text, double cost, bool sums);
void clear_text_costs(text_costs *table);

// Checks the best hypothesis of a finished search against the table, and if it has a lattice beam,
// that its n-best list has the table's texts within that, in order.
void assert_results_match(chl_search *search, const text_costs *table);

#endif
