#include "support/decoding.h"

#include "base/log_math.h"
#include "base/macros.h"
#include "fst/builder.h"
#include "support/check.h"

#define TOLERANCE 2e-3

chl_matrix random_outputs(chl_random *random, int32_t frames, int32_t columns, double spread) {
  chl_matrix outputs = {0};
  assert_ok(chl_matrix_resize(&outputs, frames, columns));
  for (int32_t t = 0; t < frames; t++) {
    float *row = chl_matrix_row(&outputs, t);
    double total = -INFINITY;
    for (int32_t i = 0; i < columns; i++) {
      row[i] = (float)(spread * chl_random_normal(random));
      total = chl_log_add(total, row[i]);
    }
    for (int32_t i = 0; i < columns; i++) row[i] -= (float)total;
  }
  return outputs;
}

static int32_t below(chl_random *random, int32_t limit) {
  return (int32_t)chl_random_below(random, (uint64_t)limit);
}

chl_fst random_decoding_graph(chl_random *random, int32_t count, int32_t num_arcs) {
  chl_builder builder = {.start = below(random, count)};
  chl_builder_ensure_states(&builder, count);
  const int32_t turn = below(random, count);
  for (int32_t i = 0; i < num_arcs; i++) {
    const int32_t from = i % count, to = below(random, count);
    const bool is_epsilon = (from + turn) % count > (to + turn) % count && below(random, 2) == 0;
    const float cost = (float)(3 * chl_random_uniform(random) - 0.5);
    const chl_arc arc = {is_epsilon ? 0 : 1 + below(random, RANDOM_GRAPH_COLUMNS),
                         below(random, 2) * (1 + below(random, 3)), to, chl_tropical(cost)};
    chl_builder_add_arc(&builder, from, arc);
    if (below(random, 8) == 0) chl_builder_set_final(&builder, to, chl_tropical(cost));
  }
  chl_fst graph = {0};
  assert_ok(chl_builder_finish(&graph, &builder));
  return graph;
}

chl_search_options wide_options(const chl_decoder *decoder) {
  chl_search_options options = chl_default_search_options(decoder);
  options.beam = options.token_beam = INFINITY;
  options.max_active = INT32_MAX;
  return options;
}

chl_hypothesis run_search(chl_search *search, const chl_search_options *options,
                          const chl_boost *boost, const chl_matrix *outputs, int32_t chunk) {
  chl_hypothesis best = {.size = sizeof best};
  chl_chars stable = {0};
  assert_ok(chl_search_start(search, options, boost));
  for (int32_t t = 0; t < outputs->rows; t += chunk) {
    assert_ok(chl_search_feed(search, chl_matrix_row(outputs, t), CHL_MIN(chunk, outputs->rows - t),
                              outputs->cols, (size_t)outputs->cols));
    if (chunk >= outputs->rows) break;
    assert_ok(chl_search_best(&best, search));
    const size_t length = best.num_stable == best.num_words ? strlen(best.text)
                          : best.num_stable == 0            ? 0
                                                 : best.words[best.num_stable].offset - 1;
    assert_true(length >= stable.size);
    if (stable.size > 0) assert_memory_equal(best.text, stable.data, stable.size);
    assert_ok(chl_vec_assign(&stable, best.text, length));
  }
  assert_ok(chl_search_finish(search));
  assert_ok(chl_search_best(&best, search));
  if (stable.size > 0) assert_memory_equal(best.text, stable.data, stable.size);
  chl_vec_clear(&stable);
  return best;
}

void note_text(text_costs *table, const char *text, double cost, bool sums) {
  if (cost == INFINITY) return;
  int32_t id;
  assert_ok(chl_intern_add(&id, &table->texts, text, strlen(text)));
  if ((size_t)id == table->costs.size) assert_ok(chl_vec_push(&table->costs, INFINITY));
  double *kept = &table->costs.data[id];
  *kept = sums ? -chl_log_add(-*kept, -cost) : fmin(*kept, cost);
}

void clear_text_costs(text_costs *table) {
  chl_intern_clear(&table->texts);
  chl_vec_clear(&table->costs);
}

static double cost_of(const text_costs *table, const char *text) {
  const int32_t id = chl_intern_find(&table->texts, text, strlen(text));
  if (id < 0) fail_msg("\"%s\" is not possible", text);
  return table->costs.data[id];
}

void assert_results_match(chl_search *search, const text_costs *table) {
  chl_hypothesis best = {.size = sizeof best};
  assert_ok(chl_search_best(&best, search));
  assert_int_equal(best.is_complete, table->costs.size > 0);
  if (!best.is_complete) return;
  double least = INFINITY;
  for (size_t i = 0; i < table->costs.size; i++) least = fmin(least, table->costs.data[i]);
  assert_near(best.graph_cost + best.acoustic_cost, least, TOLERANCE);
  assert_near(cost_of(table, best.text), least, TOLERANCE);
  if (search->options.lattice_beam == 0) return;

  const double limit = least + search->options.lattice_beam;
  size_t surely_within = 0, maybe_within = 0, listed = 0;
  for (size_t i = 0; i < table->costs.size; i++) {
    surely_within += table->costs.data[i] < limit - 4 * TOLERANCE;
    maybe_within += table->costs.data[i] < limit;
  }
  const char *text;
  double graph, acoustic, previous = least;
  for (; chl_search_next_best(&text, &graph, &acoustic, search) == CHL_OK; listed++) {
    if (graph + acoustic > limit - 2 * TOLERANCE) break;
    assert_near(graph + acoustic, cost_of(table, text), TOLERANCE);
    assert_true(graph + acoustic > previous - TOLERANCE);
    previous = graph + acoustic;
  }
  assert_in_range(listed, surely_within, maybe_within);
}
