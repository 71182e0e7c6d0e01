// The search over a graph, against a list of all its paths.
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "search/beam.h"
#include "support/check.h"
#include "support/decoding.h"
#include "support/files.h"
#include "support/graphs.h"

enum { COLUMNS = RANDOM_GRAPH_COLUMNS };

static int32_t below(chl_random *random, int32_t limit) {
  return (int32_t)chl_random_below(random, (uint64_t)limit);
}

typedef struct {
  const chl_fst *graph;
  const chl_matrix *outputs;
  float scale;
  text_costs table;
  char text[200];
} enumeration;

static void enumerate(enumeration *e, int32_t state, int32_t frame, double cost) {
  if (frame == e->outputs->rows) {
    note_text(&e->table, e->text, cost + e->graph->final[state].graph, false);
  }
  const size_t length = strlen(e->text);
  for (const chl_arc *arc = chl_arcs_begin(e->graph, state); arc < chl_arcs_end(e->graph, state);
       arc++) {
    if (arc->ilabel != 0 && frame == e->outputs->rows) continue;
    const double score = arc->ilabel != 0 ? chl_matrix_row(e->outputs, frame)[arc->ilabel - 1] : 0;
    if (arc->olabel != 0) {
      snprintf(e->text + length, sizeof e->text - length, length > 0 ? " %d" : "%d", arc->olabel);
    }
    enumerate(e, arc->next, frame + (arc->ilabel != 0),
              cost + arc->weight.graph - e->scale * score);
    e->text[length] = '\0';
  }
}

static void a_wide_beam_equals_exhaustive_search(UNUSED_STATE) {
  chl_random random = chl_random_stream(1, 0);
  int num_complete = 0;
  for (int trial = 0; trial < 600; trial++) {
    const int32_t count = 1 + trial % 6;
    chl_fst graph = random_decoding_graph(&random, count, 2 * count + trial % 4);
    chl_matrix outputs = random_outputs(&random, trial % 5, COLUMNS, 2);
    if (trial % 7 == 0 && outputs.rows > 0) outputs.values.data[0] = -INFINITY;
    enumeration all = {&graph, &outputs, .scale = 0.5F + (float)(trial % 3)};
    enumerate(&all, graph.start, 0, 0);
    num_complete += all.table.costs.size > 0;

    chl_decoder *decoder;
    chl_search *search;
    assert_ok(chl_decoder_from_graph(&decoder, &graph, NULL, NULL, NULL, 0, 0));
    assert_ok(chl_search_new(&search, decoder));
    chl_search_options options = wide_options(decoder);
    options.acoustic_scale = all.scale;
    for (int run = 0; run < 4; run++) {
      options.lattice_beam = run % 2 == 0 ? 0 : 5;
      run_search(search, &options, NULL, &outputs, run < 2 ? 100 : 1);
      assert_results_match(search, &all.table);
    }
    chl_search_free(search);
    chl_decoder_free(decoder);
    clear_text_costs(&all.table);
    chl_matrix_clear(&outputs);
    chl_fst_clear(&graph);
  }
  assert_in_range(num_complete, 200, 550);
}

// The plain twin of pruning: with no epsilons, keep the `count` best states of each frame.
static double best_with_a_fixed_number(const chl_fst *graph, const chl_matrix *outputs, int count) {
  enum { MAX_STATES = 300 };
  double costs[MAX_STATES], next[MAX_STATES], best = INFINITY;
  for (int32_t s = 0; s < graph->num_states; s++) costs[s] = s == graph->start ? 0 : INFINITY;
  for (int32_t t = 0; t < outputs->rows; t++) {
    for (int32_t s = 0; s < graph->num_states; s++) next[s] = INFINITY;
    for (int32_t s = 0; s < graph->num_states; s++) {
      int rank = 0;
      for (int32_t other = 0; other < graph->num_states; other++) rank += costs[other] < costs[s];
      if (rank >= count) continue;
      for (const chl_arc *arc = chl_arcs_begin(graph, s); arc < chl_arcs_end(graph, s); arc++) {
        const double step = arc->weight.graph - chl_matrix_row(outputs, t)[arc->ilabel - 1];
        next[arc->next] = fmin(next[arc->next], costs[s] + step);
      }
    }
    memcpy(costs, next, sizeof costs);
  }
  for (int32_t s = 0; s < graph->num_states; s++) best = fmin(best, costs[s]);
  return best;
}

static void the_limits_on_active_states_keep_the_best_ones(UNUSED_STATE) {
  chl_random random = chl_random_stream(2, 0);
  for (int trial = 0; trial < 20; trial++) {
    chl_fst graph = random_decoding_graph(&random, 200, 1600);
    for (size_t i = 0; i < chl_fst_num_arcs(&graph); i++)
      graph.arcs[i].ilabel = 1 + (int32_t)i % COLUMNS;
    for (int32_t s = 0; s < graph.num_states; s++) graph.final[s] = CHL_WEIGHT_ONE;
    chl_matrix outputs = random_outputs(&random, 30, COLUMNS, 2);
    chl_decoder *decoder;
    chl_search *search;
    assert_ok(chl_decoder_from_graph(&decoder, &graph, NULL, NULL, NULL, 0, 0));
    assert_ok(chl_search_new(&search, decoder));
    const int count = 2 + trial / 2;
    chl_search_options options = wide_options(decoder);
    options.beam_delta = INFINITY;
    options.min_active = options.max_active = count - 1;  // As in Kaldi, one more is kept.
    if (trial % 2 == 0) options.beam = 0.01F * (float)(1 + trial);
    const chl_hypothesis best = run_search(search, &options, NULL, &outputs, 100);
    assert_near(best.graph_cost + best.acoustic_cost,
                best_with_a_fixed_number(&graph, &outputs, count), 1e-3);
    chl_search_free(search);
    chl_decoder_free(decoder);
    chl_matrix_clear(&outputs);
    chl_fst_clear(&graph);
  }
}

// Long enough that the trellis is pruned many times.
static void a_long_utterance_is_the_same_in_every_mode(UNUSED_STATE) {
  chl_random random = chl_random_stream(3, 0);
  chl_fst graph = random_decoding_graph(&random, 60, 300);
  chl_matrix outputs = random_outputs(&random, 3000, COLUMNS, 3);
  chl_decoder *decoder;
  chl_search *whole, *streamed;
  assert_ok(chl_decoder_from_graph(&decoder, &graph, NULL, NULL, NULL, 0, 0));
  assert_ok(chl_search_new(&whole, decoder));
  assert_ok(chl_search_new(&streamed, decoder));
  chl_search_options options = wide_options(decoder);
  const chl_hypothesis plain = run_search(streamed, &options, NULL, &outputs, 37);
  assert_true(streamed->trellis.links.size < 140000 && plain.num_words > 1000);
  options.lattice_beam = 0.5F;
  const chl_hypothesis kept = run_search(whole, &options, NULL, &outputs, 3000);
  assert_string_equal(plain.text, kept.text);
  assert_true(plain.acoustic_cost == kept.acoustic_cost && whole->alignment.size == 3000);
  const char *text;
  double graph_cost, acoustic_cost;
  assert_ok(chl_search_next_best(&text, &graph_cost, &acoustic_cost, whole));
  assert_near(graph_cost + acoustic_cost, plain.graph_cost + plain.acoustic_cost, 0.02);
  chl_search_free(whole);
  chl_search_free(streamed);
  chl_decoder_free(decoder);
  chl_matrix_clear(&outputs);
  chl_fst_clear(&graph);
}

static void selection_finds_each_rank_among_ties(UNUSED_STATE) {
  chl_random random = chl_random_stream(4, 0);
  for (int trial = 0; trial < 300; trial++) {
    float costs[40], copy[40];
    const size_t count = 1 + (size_t)trial % 40, rank = chl_random_below(&random, count);
    for (size_t i = 0; i < count; i++) costs[i] = copy[i] = (float)below(&random, 1 + trial % 9);
    chl_quota quota = chl_quota_of(copy, count, rank + 1);
    size_t cheaper = 0, admitted = 0;
    for (size_t i = 0; i < count; i++) {
      cheaper += costs[i] < quota.cutoff;
      admitted += chl_quota_admits(&quota, costs[i]);
    }
    assert_true(cheaper <= rank && admitted == rank + 1);
  }
}

static void unfit_graphs_are_refused(UNUSED_STATE) {
  static const char *const cases[][2] = {
      {"0 1 1 0\n1 2 0 0\n2 1 0 5\n2\n\n", "cycle of arcs that take no frame"},
      {"0 0 0 0\n0\n\n", "cycle of arcs that take no frame"},
      {"\n", "is empty"},
  };
  for (size_t i = 0; i < CHL_COUNT(cases); i++) {
    chl_fst graph = graph_from_text(cases[i][0], CHL_FST_TROPICAL);
    chl_decoder *decoder;
    assert_fails(chl_decoder_from_graph(&decoder, &graph, NULL, NULL, NULL, 0, 0), CHL_INVALID,
                 cases[i][1]);
    chl_fst_clear(&graph);
  }
}

static chl_status decode_a_small_graph(void) {
  static const float outputs[] = {-1, -2, -2, -1, -1, -1};
  chl_decoder *decoder;
  chl_search *search = NULL;
  CHL_TRY(chl_decoder_from_graph_file(&decoder, "graph.txt", NULL, NULL, NULL, 0, 0));
  chl_search_options options = wide_options(decoder);
  options.lattice_beam = 10;
  chl_status status = chl_search_new(&search, decoder);
  if (status == CHL_OK) status = chl_search_start(search, &options, NULL);
  if (status == CHL_OK) status = chl_search_feed(search, outputs, 3, 2, 2);
  if (status == CHL_OK) status = chl_search_finish(search);
  if (status == CHL_OK) status = chl_search_find_confidences(search);
  chl_search_free(search);
  chl_decoder_free(decoder);
  return status;
}

static void searching_survives_failed_allocations(UNUSED_STATE) {
  put_text("graph.txt", "0 1 1 1\n0 1 2 2\n1 2 0 0\n2 0 0 0\n0\n");
  fail_each_allocation(decode_a_small_graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_wide_beam_equals_exhaustive_search),
      cmocka_unit_test(the_limits_on_active_states_keep_the_best_ones),
      cmocka_unit_test(a_long_utterance_is_the_same_in_every_mode),
      cmocka_unit_test(selection_finds_each_rank_among_ties),
      cmocka_unit_test(unfit_graphs_are_refused),
      cmocka_unit_test(searching_survives_failed_allocations),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
