// Graph algorithms against the listing of all paths, on random graphs of every kind.
#include <stdlib.h>

#include "base/macros.h"
#include "fst/breadth_first.h"
#include "fst/builder.h"
#include "fst/compose.h"
#include "fst/connect.h"
#include "fst/determinize.h"
#include "fst/distance.h"
#include "fst/epsilon.h"
#include "fst/map.h"
#include "fst/minimize.h"
#include "fst/paths.h"
#include "fst/prune.h"
#include "fst/push.h"
#include "fst/reverse.h"
#include "fst/sort.h"
#include "fst/sum_epsilons.h"
#include "fst/union.h"
#include "support/check.h"
#include "support/graphs.h"

enum { GRAPHS_OF_A_KIND = 1000 };

typedef struct {
  chl_fst fst;
  bool cyclic;
  double max_cost;  // Up to which paths can be listed.
} graph_case;

static void for_random_graphs(void (*check)(graph_case *)) {
  chl_random random = {1};
  for (int i = 0; i < 6 * GRAPHS_OF_A_KIND; i++) {
    const bool cyclic = i % 2;
    graph_case test = {random_graph(&random, (chl_fst_kind)(i % 3), cyclic), cyclic,
                       cyclic ? CYCLIC_COST_LIMIT : INFINITY};
    check(&test);
    chl_fst_clear(&test.fst);
  }
}

// The paths that a search gives up to a cost, in its own order.
static path_list search_paths(const chl_fst *fst, double max_cost, bool unique) {
  chl_path_search *search;
  assert_ok(unique ? chl_path_search_new_unique(&search, fst) : chl_path_search_new(&search, fst));
  path_list found = {0};
  chl_fst path = {0};
  for (size_t before = SIZE_MAX; before != found.size;) {
    before = found.size;
    if (chl_path_search_next(&path, search) == CHL_END) break;
    path_list one = list_paths(&path, max_cost);
    assert_ok(chl_vec_append(&found, one.data, one.size));
    chl_vec_clear(&one);
  }
  chl_fst_clear(&path);
  chl_path_search_free(search);
  return found;
}

static void assert_same_weights(const path_list *got, const path_list *wanted) {
  assert_int_equal(got->size, wanted->size);
  for (size_t i = 0; i < CHL_MIN(got->size, wanted->size); i++) {
    assert_int_equal(compare_weights(&got->data[i], &wanted->data[i]), 0);
  }
}

static void check_path_order(graph_case *test) {
  path_list got = search_paths(&test->fst, test->max_cost, false);
  const path_list wanted = list_paths(&test->fst, test->max_cost);
  assert_same_weights(&got, &wanted);
  if (got.size > 0) qsort(got.data, got.size, sizeof *got.data, compare_paths);
  assert_same_paths(got, wanted);
}

static void search_gives_every_path_in_order(UNUSED_STATE) { for_random_graphs(check_path_order); }

static void check_unique_paths(graph_case *test) {
  for (size_t i = 0; test->cyclic && i < chl_fst_num_arcs(&test->fst); i++) {
    test->fst.arcs[i].olabel = CHL_MAX(test->fst.arcs[i].olabel, 1);
  }
  path_list got = search_paths(&test->fst, test->max_cost, true);
  path_list wanted = list_paths(&test->fst, test->max_cost);
  for (size_t i = 0; i < got.size; i++) assert_true(has_path(&wanted, &got.data[i]));
  keep_distinct(&wanted, false);
  assert_same_weights(&got, &wanted);
  keep_distinct(&got, false);
  assert_int_equal(got.size, wanted.size);
  chl_vec_clear(&got);
  chl_vec_clear(&wanted);
}

static void unique_search_gives_the_best_of_each_spelling(UNUSED_STATE) {
  for_random_graphs(check_unique_paths);
}

static void check_best_of_three(graph_case *test) {
  chl_path_search *search;
  chl_builder united = {.kind = test->fst.kind};
  chl_fst three = {0}, path = {0};
  assert_ok(chl_path_search_new(&search, &test->fst));
  for (int i = 0; i < 3 && chl_path_search_next(&path, search) == CHL_OK; i++) {
    chl_builder_add_alternative(&united, &path);
  }
  chl_path_search_free(search);
  assert_ok(chl_builder_finish(&three, &united));
  assert_ok(chl_fst_best_path(&path, &three));
  path_list got = list_paths(&path, test->max_cost);
  path_list wanted = list_paths(&test->fst, test->max_cost);
  wanted.size = CHL_MIN(wanted.size, 1);
  assert_same_weights(&got, &wanted);
  chl_vec_clear(&got);
  chl_vec_clear(&wanted);
  chl_fst_clear(&three);
  chl_fst_clear(&path);
}

static void best_of_the_three_best_is_the_best(UNUSED_STATE) {
  for_random_graphs(check_best_of_three);
}

static void check_union(graph_case *test) {
  chl_builder builder = {.kind = test->fst.kind};
  chl_builder_add_alternative(&builder, &test->fst);
  chl_builder_add_alternative(&builder, &test->fst);
  chl_fst twice = {0};
  assert_ok(chl_builder_finish(&twice, &builder));
  path_list got = list_paths(&twice, test->max_cost);
  assert_int_equal(got.size % 2, 0);
  got.size /= 2;
  for (size_t i = 0; i < got.size; i++) got.data[i] = got.data[2 * i];
  assert_same_paths(got, list_paths(&test->fst, test->max_cost));
  chl_fst_clear(&twice);
}

static void union_has_the_paths_of_both(UNUSED_STATE) { for_random_graphs(check_union); }

// Relaxes every arc as many times as there are states.
static void plain_distances(double *forward, double *backward, const chl_fst *fst) {
  for (int32_t s = 0; s < fst->num_states; s++) {
    forward[s] = s == fst->start ? 0 : INFINITY;
    backward[s] = chl_weight_cost(fst->final[s]);
  }
  for (int32_t i = 0; i < fst->num_states * fst->num_states; i++) {
    const int32_t s = i % fst->num_states;
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      forward[arc->next] = fmin(forward[arc->next], forward[s] + chl_weight_cost(arc->weight));
      backward[s] = fmin(backward[s], backward[arc->next] + chl_weight_cost(arc->weight));
    }
  }
}

static void check_distances(graph_case *test) {
  double forward[16] = {0}, backward[16] = {0};
  plain_distances(forward, backward, &test->fst);
  chl_doubles costs = {0};
  assert_ok(chl_fst_costs_from_start(&costs, &test->fst));
  for (int32_t s = 0; s < test->fst.num_states; s++) assert_true(costs.data[s] == forward[s]);
  assert_ok(chl_fst_costs_to_end(&costs, &test->fst));
  for (int32_t s = 0; s < test->fst.num_states; s++) assert_true(costs.data[s] == backward[s]);
  chl_vec_clear(&costs);
}

static void distances_are_the_least_costs(UNUSED_STATE) { for_random_graphs(check_distances); }

static void check_pruning(graph_case *test) {
  const double beam = 1;
  chl_fst *fst = &test->fst;
  double forward[16] = {0}, backward[16] = {0};
  plain_distances(forward, backward, fst);
  const double cutoff = fmin(backward[fst->start] + beam, 1e9),
               limit = fmin(cutoff, test->max_cost);
  const path_list wanted = list_paths(fst, limit);
  assert_ok(chl_fst_prune(fst, beam));
  assert_same_paths(list_paths(fst, limit), wanted);
  plain_distances(forward, backward, fst);
  for (int32_t s = 0; s < fst->num_states; s++) {
    assert_true(!chl_fst_is_final(fst, s) || forward[s] + chl_weight_cost(fst->final[s]) <= cutoff);
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      assert_true(forward[s] + chl_weight_cost(arc->weight) + backward[arc->next] <= cutoff);
    }
  }
}

static void pruning_keeps_just_what_is_in_the_beam(UNUSED_STATE) {
  for_random_graphs(check_pruning);
}

static void check_connecting_and_sorting(graph_case *test) {
  chl_fst *fst = &test->fst;
  const path_list wanted = list_paths(fst, test->max_cost);
  assert_ok(chl_fst_connect(fst));
  assert_ok(chl_fst_sort_arcs(fst, CHL_OUTPUT_LABELS));
  const chl_status sorted = chl_fst_top_sort(fst);
  assert_true(sorted == CHL_OK ? chl_fst_is_top_sorted(fst) : test->cyclic);
  assert_same_paths(list_paths(fst, test->max_cost), wanted);

  for (size_t i = 0; i < chl_fst_num_arcs(fst); i++) fst->arcs[i].weight = CHL_WEIGHT_ONE;
  double forward[16] = {0}, backward[16] = {0};
  plain_distances(forward, backward, fst);
  for (int32_t s = 0; s < fst->num_states; s++) assert_true(forward[s] + backward[s] < INFINITY);
}

static void connecting_and_sorting_keep_the_paths(UNUSED_STATE) {
  for_random_graphs(check_connecting_and_sorting);
}

static void arc_sorting_is_stable(UNUSED_STATE) {
  chl_random random = {2};
  chl_builder builder = {0};
  chl_builder_add_state(&builder);
  for (int i = 0; i < 1000; i++) {
    const int32_t labels = (int32_t)chl_random_below(&random, 100);
    chl_builder_add_arc(&builder, 0, (chl_arc){labels / 10, labels % 10, 0, {(float)i, 0, 0}});
  }
  chl_fst fst = {0};
  assert_ok(chl_builder_finish(&fst, &builder));
  assert_ok(chl_fst_sort_arcs(&fst, CHL_INPUT_LABELS));
  double previous = -1;
  for (int i = 0; i < 1000; i++) {
    const double key =
        1e4 * fst.arcs[i].ilabel + 1e3 * fst.arcs[i].olabel + fst.arcs[i].weight.graph;
    assert_true(key > previous);
    previous = key;
  }
  chl_fst_clear(&fst);
}

static void check_epsilon_removal(graph_case *test) {
  path_list wanted = list_paths(&test->fst, test->max_cost);
  assert_ok(chl_fst_remove_epsilons(&test->fst));
  for (size_t i = 0; i < chl_fst_num_arcs(&test->fst); i++) {
    assert_true(test->fst.arcs[i].ilabel != 0 || test->fst.arcs[i].olabel != 0);
  }
  path_list got = list_paths(&test->fst, test->max_cost);
  keep_distinct(&got, true);
  keep_distinct(&wanted, true);
  assert_same_paths(got, wanted);
}

static void epsilon_removal_keeps_each_spellings_best_weight(UNUSED_STATE) {
  for_random_graphs(check_epsilon_removal);
}

static chl_status keep_best_path(chl_fst *fst) {
  chl_fst path = {0};
  const chl_status status = chl_fst_best_path(&path, fst);
  chl_fst_move(fst, &path);
  return status;
}

static chl_status prune_widely(chl_fst *fst) { return chl_fst_prune(fst, 100); }

static graph_operation *const cycle_operations[] = {keep_best_path, prune_widely,
                                                    chl_fst_remove_epsilons};

static void negative_cycles_are_reported(UNUSED_STATE) {
  for (size_t i = 0; i < CHL_COUNT(cycle_operations); i++) {
    chl_fst fst = graph_from_text("0 1 0 0 1\n1 0 0 0 -1.5\n1 2 3 3\n2\n", CHL_FST_TROPICAL);
    assert_fails(cycle_operations[i](&fst), CHL_INVALID, "cycle of negative cost");
    chl_fst_clear(&fst);
  }
}

static void harmless_cycles_are_not(UNUSED_STATE) {
  static const char *const graphs[] = {
      "0 1 0 0 0.1\n1 2 0 0 0.2\n2 0 0 0 -0.3\n0 3 5 5\n3\n",  // Zero but for rounding.
      "0 1 5 5\n0 2 0 0\n2 2 0 0 -1\n1\n",                     // A dead end.
      "0 1 5 5\n2 2 0 0 -1\n2 1 0 0\n1\n",                     // Out of reach.
  };
  for (size_t i = 0; i < CHL_COUNT(graphs) * CHL_COUNT(cycle_operations); i++) {
    chl_fst fst = graph_from_text(graphs[i % CHL_COUNT(graphs)], CHL_FST_TROPICAL);
    assert_ok(cycle_operations[i / CHL_COUNT(graphs)](&fst));
    assert_ok(keep_best_path(&fst));
    assert_string_equal(graph_text(&fst), "0 1 5 5\n1\n");
    chl_fst_clear(&fst);
  }
}

// Recursion over these states would overflow the stack, and a pass for each would never end.
static void a_long_negative_cycle_is_found_quickly(UNUSED_STATE) {
  enum { LENGTH = 300000 };
  chl_builder builder = {.start = LENGTH - 1};
  chl_builder_ensure_states(&builder, LENGTH);
  for (int32_t s = 1; s < LENGTH; s++) chl_builder_add_arc(&builder, s, (chl_arc){.next = s - 1});
  chl_builder_add_arc(&builder, 0, (chl_arc){1, 1, LENGTH - 1, {-1, 0, 0}});
  chl_builder_set_final(&builder, 0, CHL_WEIGHT_ONE);
  chl_fst fst = {0};
  assert_ok(chl_builder_finish(&fst, &builder));
  assert_fails(chl_fst_top_sort(&fst), CHL_INVALID, "has a cycle");
  assert_fails(keep_best_path(&fst), CHL_INVALID, "cycle of negative cost");
  chl_fst_clear(&fst);
}

static chl_status unite_with_itself(chl_fst *fst) {
  chl_builder builder = {.kind = fst->kind};
  for (int i = 0; i < 2; i++) chl_builder_add_alternative(&builder, fst);
  return chl_builder_finish(fst, &builder);
}

static chl_status minimize_as_acceptor(chl_fst *fst) {
  chl_fst_make_tropical(fst);
  chl_fst_project(fst, CHL_INPUT_LABELS);
  chl_fst_remove_costs(fst);  // With costs, determinising a cycle might not end.
  CHL_TRY(chl_fst_reverse(fst));
  CHL_TRY(chl_fst_prune(fst, INFINITY));
  CHL_TRY(chl_fst_determinize(fst, 1000));
  CHL_TRY(chl_fst_minimize(fst));
  CHL_TRY(chl_fst_sort_breadth_first(fst));
  return chl_fst_push_stochastic(fst);
}

static chl_status compose_with_itself(chl_fst *fst) {
  CHL_TRY(minimize_as_acceptor(fst));
  chl_fst second = {0};
  chl_status status = chl_fst_sum_epsilons(&second, fst);
  if (status == CHL_OK) status = chl_fst_sort_arcs(&second, CHL_INPUT_LABELS);
  if (status == CHL_OK) status = chl_fst_compose(fst, fst, &second, 1000);
  chl_fst_clear(&second);
  return status;
}

static void algorithms_survive_failed_allocations(UNUSED_STATE) {
  static graph_operation *const operations[] = {keep_best_path,    prune_widely,
                                                chl_fst_connect,   chl_fst_remove_epsilons,
                                                unite_with_itself, compose_with_itself};
  chl_random random = {3};
  for (size_t i = 0; i < 50 * CHL_COUNT(operations); i++) {
    chl_fst fst = random_graph(&random, CHL_FST_COMPACT_LATTICE, i % 5 < 2);
    assert_survives_failed_allocations(operations[i % CHL_COUNT(operations)], &fst);
    chl_fst_clear(&fst);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(search_gives_every_path_in_order),
      cmocka_unit_test(unique_search_gives_the_best_of_each_spelling),
      cmocka_unit_test(best_of_the_three_best_is_the_best),
      cmocka_unit_test(union_has_the_paths_of_both),
      cmocka_unit_test(distances_are_the_least_costs),
      cmocka_unit_test(pruning_keeps_just_what_is_in_the_beam),
      cmocka_unit_test(connecting_and_sorting_keep_the_paths),
      cmocka_unit_test(arc_sorting_is_stable),
      cmocka_unit_test(epsilon_removal_keeps_each_spellings_best_weight),
      cmocka_unit_test(negative_cycles_are_reported),
      cmocka_unit_test(harmless_cycles_are_not),
      cmocka_unit_test(a_long_negative_cycle_is_found_quickly),
      cmocka_unit_test(algorithms_survive_failed_allocations),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
