// The algorithms that build decoding graphs, against listing paths.
#include <stdlib.h>

#include "base/macros.h"
#include "fst/compose.h"
#include "fst/connect.h"
#include "fst/determinize_transducer.h"
#include "fst/lazy_compose.h"
#include "fst/local_epsilons.h"
#include "fst/share_suffixes.h"
#include "fst/sort.h"
#include "support/check.h"
#include "support/graphs.h"

enum { TRIALS = 2000 };

static chl_fst connected_graph(chl_random *random, bool cyclic) {
  chl_fst fst = random_graph(random, CHL_FST_TROPICAL, cyclic);
  bool keep[256];
  assert_true(chl_fst_num_arcs(&fst) <= CHL_COUNT(keep));
  for (size_t i = 0; i < chl_fst_num_arcs(&fst); i++) {
    keep[i] = !chl_weight_is_zero(fst.arcs[i].weight);
  }
  assert_ok(chl_fst_filter_arcs(&fst, keep));
  return fst;
}

// Returns how many graphs got smaller.
static int assert_keeps_paths(graph_operation *operation) {
  chl_random random = {1};
  int num_shrunk = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    const double limit = trial % 2 ? CYCLIC_COST_LIMIT : INFINITY;
    chl_fst fst = connected_graph(&random, trial % 2);
    const path_list before = list_paths(&fst, limit);
    const int32_t num_states = fst.num_states;
    const size_t num_arcs = chl_fst_num_arcs(&fst);
    if (trial < 20) assert_survives_failed_allocations(operation, &fst);
    assert_ok(operation(&fst));
    assert_true(fst.num_states <= num_states && chl_fst_num_arcs(&fst) <= num_arcs);
    num_shrunk += fst.num_states < num_states;
    assert_same_paths(list_paths(&fst, limit), before);
    chl_fst_clear(&fst);
  }
  return num_shrunk;
}

static void removing_local_epsilons_keeps_paths(UNUSED_STATE) {
  assert_true(assert_keeps_paths(chl_fst_remove_local_epsilons) > 20);
}

static void sharing_suffixes_keeps_paths(UNUSED_STATE) {
  assert_true(assert_keeps_paths(chl_fst_share_suffixes) > 0);
}

static void suffixes_are_shared_in_any_order_of_states(UNUSED_STATE) {
  // The chains 1-2-3 and 6-5-4 lead back to the start; 7 differs from 3 in its output.
  chl_fst fst = graph_from_text(
      "0 1 1 1\n0 6 2 2\n0 7 3 3\n1 2 5 0\n2 3 6 0\n3 0 7 0\n6 5 5 0\n5 4 6 0\n4 0 7 0\n7 0 7 "
      "9\n0\n\n",
      CHL_FST_TROPICAL);
  assert_ok(chl_fst_share_suffixes(&fst));
  assert_int_equal(fst.num_states, 5);
  chl_fst_clear(&fst);
}

// The summed probability of the paths with this one's input. They must all have its output, or
// `*is_functional` is cleared.
static double probability_of(bool *is_functional, const path_list *paths, const listed_path *path) {
  double sum = 0;
  for (size_t i = 0; i < paths->size; i++) {
    if (!same_symbols(&paths->data[i].input, &path->input)) continue;
    *is_functional &= same_symbols(&paths->data[i].output, &path->output);
    sum += exp(-paths->data[i].cost);
  }
  return sum;
}

static void assert_summed_paths(const chl_fst *fst, const path_list *wanted) {
  path_list got = list_paths(fst, INFINITY);
  bool agree = true;
  for (size_t i = 0; i < got.size; i++) {
    assert_near(got.data[i].cost, -log(probability_of(&agree, wanted, &got.data[i])), 1e-3);
  }
  for (size_t i = 0; i < wanted->size; i++) {
    assert_true(probability_of(&agree, &got, &wanted->data[i]) > 0);
  }
  assert_true(agree);
  chl_vec_clear(&got);
}

static void determinizing_a_composition_sums_its_paths(UNUSED_STATE) {
  chl_random random = {2};
  int num_summed = 0, num_refused = 0;
  for (int trial = 0; trial < 10 * TRIALS; trial++) {
    chl_fst first = connected_graph(&random, false), second = connected_graph(&random, false);
    chl_fst both = {0}, out = {0};
    assert_ok(chl_fst_sort_arcs(&first, CHL_OUTPUT_LABELS));
    assert_ok(chl_fst_sort_arcs(&second, CHL_INPUT_LABELS));
    assert_ok(chl_fst_compose(&both, &first, &second, 10000));
    path_list paths = list_paths(&both, INFINITY);
    if (paths.size > 0 && paths.size < 100) {
      bool is_functional = true;
      for (size_t i = 0; i < paths.size; i++)
        probability_of(&is_functional, &paths, &paths.data[i]);
      chl_operands operands = {&first, &second};
      const chl_lazy_fst lazy = chl_lazy_composition(&operands);
      const chl_status status =
          chl_determinize_transducer(&out, &lazy, (chl_transducer_options){10000, trial % 2});
      // Two outputs on the way to a dead end are refused too.
      assert_true(status == CHL_INVALID || (status == CHL_OK && is_functional));
      if (status == CHL_OK) assert_summed_paths(&out, &paths);
      num_summed += status == CHL_OK && paths.size > 1;
      num_refused += !is_functional;
    }
    chl_vec_clear(&paths);
    chl_fst_clear(&first);
    chl_fst_clear(&second);
    chl_fst_clear(&both);
    chl_fst_clear(&out);
  }
  assert_true(num_summed > 200 && num_refused > 200);
}

static void an_output_that_is_never_settled_stops_at_a_limit(UNUSED_STATE) {
  chl_fst first = graph_from_text("0 1 1 1\n0 2 1 2\n1 1 1 1\n1 3 2 3\n2 2 1 2\n2 3 3 3\n3\n\n", 0);
  chl_fst second = graph_from_text("0 0 1 1\n0 0 2 2\n0 0 3 3\n0\n\n", 0), out = {0};
  chl_operands operands = {&first, &second};
  const chl_lazy_fst lazy = chl_lazy_composition(&operands);
  assert_fails(chl_determinize_transducer(&out, &lazy, (chl_transducer_options){100000, false}),
               CHL_LIMIT, "still unsettled");
  chl_fst_clear(&first);
  chl_fst_clear(&second);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(removing_local_epsilons_keeps_paths),
      cmocka_unit_test(sharing_suffixes_keeps_paths),
      cmocka_unit_test(suffixes_are_shared_in_any_order_of_states),
      cmocka_unit_test(determinizing_a_composition_sums_its_paths),
      cmocka_unit_test(an_output_that_is_never_settled_stops_at_a_limit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
