// Composition of transducers and lattices, against pairing their listed paths.
#include <stdlib.h>

#include "fst/compose.h"
#include "fst/map.h"
#include "support/check.h"
#include "support/graphs.h"

static path_list pair_paths(const path_list *first, const path_list *second) {
  path_list pairs = {0};
  for (size_t i = 0; i < first->size; i++) {
    for (size_t j = 0; j < second->size; j++) {
      const listed_path *a = &first->data[i], *b = &second->data[j];
      if (!same_symbols(&a->output, &b->input)) continue;
      const listed_path pair = {a->cost + b->cost, a->graph + b->graph, a->string, a->input,
                                b->output};
      assert_ok(chl_vec_push(&pairs, pair));
    }
  }
  if (pairs.size > 0) qsort(pairs.data, pairs.size, sizeof *pairs.data, compare_paths);
  return pairs;
}

static void each_pair_of_paths_gives_one_path(UNUSED_STATE) {
  chl_random random = {1};
  size_t num_pairs = 0;
  for (int trial = 0; trial < 3000; trial++) {
    const chl_fst_kind kind = (chl_fst_kind)(trial % 3);
    chl_fst first = random_graph(&random, kind, false);
    chl_fst second =
        random_graph(&random, kind == CHL_FST_TROPICAL ? kind : CHL_FST_LATTICE, false);
    assert_ok(chl_fst_sort_arcs(&second, CHL_INPUT_LABELS));
    path_list a = list_paths(&first, INFINITY), b = list_paths(&second, INFINITY);
    const path_list wanted = pair_paths(&a, &b);
    num_pairs += wanted.size;
    assert_ok(chl_fst_compose(&first, &first, &second, 10000));
    assert_same_paths(list_paths(&first, INFINITY), wanted);
    chl_vec_clear(&a);
    chl_vec_clear(&b);
    chl_fst_clear(&first);
    chl_fst_clear(&second);
  }
  assert_true(num_pairs > 1000);
}

static void the_strings_of_two_lattices_are_joined(UNUSED_STATE) {
  chl_fst first = graph_from_text("0 1 5 1,2,7_8\n1 0,0,9\n\n", CHL_FST_COMPACT_LATTICE);
  chl_fst second = graph_from_text("0 1 5 3,4,1\n1 0,1,2\n\n", CHL_FST_COMPACT_LATTICE);
  chl_fst wanted = graph_from_text("0 1 5 4,6,7_8_1\n1 0,1,9_2\n\n", CHL_FST_COMPACT_LATTICE);
  assert_ok(chl_fst_compose(&first, &first, &second, 10));
  assert_same_paths(list_paths(&first, INFINITY), list_paths(&wanted, INFINITY));
  chl_fst_clear(&first);
  chl_fst_clear(&second);
  chl_fst_clear(&wanted);
}

static void backing_off_is_only_for_what_does_not_match(UNUSED_STATE) {
  // From state 0, backing off would be the cheaper way to read word 1.
  chl_fst lm = graph_from_text("0 0 1 1 8\n0 1 9 0 1\n1 0 1 1 2\n1 0 2 2 3\n1 0.5\n\n", 0);
  chl_fst words = graph_from_text("0 1 1 1\n0 1 2 2\n0 1 3 3\n1\n\n", 0);
  chl_fst wanted = graph_from_text("0 1 1 1 8\n0 1 2 2 4\n1 1.5\n\n", 0);
  chl_matcher matcher;
  assert_ok(chl_matcher_init(&matcher, &lm, 9));
  assert_ok(chl_fst_compose_with(&words, &words, &matcher, 10));
  assert_same_paths(list_paths(&words, INFINITY), list_paths(&wanted, INFINITY));
  lm.arcs[1].next = 0;
  assert_fails(chl_matcher_init(&matcher, &lm, 9), CHL_INVALID, "cycle");
  lm.arcs[0].ilabel = 9;
  assert_fails(chl_matcher_init(&matcher, &lm, 9), CHL_INVALID, "more than one");
  chl_fst_clear(&lm);
  chl_fst_clear(&words);
  chl_fst_clear(&wanted);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_pair_of_paths_gives_one_path),
      cmocka_unit_test(the_strings_of_two_lattices_are_joined),
      cmocka_unit_test(backing_off_is_only_for_what_does_not_match),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
