// Conversion, n-best lists, determinisation and minimisation against the listing of all paths.
#include "base/macros.h"
#include "fst/map.h"
#include "fst/sort.h"
#include "lat/convert.h"
#include "lat/determinize.h"
#include "lat/minimize.h"
#include "lat/nbest.h"
#include "support/check.h"
#include "support/graphs.h"

enum { NUM_LATTICES = 4000 };

static chl_fst random_lattice(chl_random *random, int index, bool cyclic) {
  return random_graph(random, index % 2 ? CHL_FST_LATTICE : CHL_FST_COMPACT_LATTICE, cyclic);
}

static chl_status swap_kind(chl_fst *lattice) {
  const bool compact = lattice->kind == CHL_FST_COMPACT_LATTICE;
  return chl_lattice_convert(lattice, compact ? CHL_FST_LATTICE : CHL_FST_COMPACT_LATTICE);
}

static void conversion_keeps_every_path(UNUSED_STATE) {
  chl_random random = {1};
  for (int i = 0; i < NUM_LATTICES; i++) {
    const bool cyclic = i % 3 == 0;
    const double max_cost = cyclic ? CYCLIC_COST_LIMIT : INFINITY;
    chl_fst lattice = random_lattice(&random, i, cyclic);
    for (int round = 0; round < 2; round++) {
      const path_list wanted = list_lattice_paths(&lattice, max_cost);
      assert_ok(swap_kind(&lattice));
      assert_same_paths(list_lattice_paths(&lattice, max_cost), wanted);
    }
    chl_fst_clear(&lattice);
  }
}

// The entries are checked under the scales that ranked them, so they must have come out unscaled.
static void check_nbest(chl_fst *lattice, double max_cost, int32_t n, bool unique) {
  const chl_ranking ranking = {2, 2, max_cost == INFINITY ? 0.5F : 0};
  chl_path_list nbest = {0};
  assert_ok(chl_lattice_nbest(&nbest, lattice, ranking, n, unique));
  chl_fst_add_word_penalty(lattice, ranking.word_penalty / 2);
  path_list all = list_lattice_paths(lattice, max_cost);
  path_list wanted = list_lattice_paths(lattice, max_cost);
  if (unique) keep_distinct(&wanted, false);
  const size_t count = CHL_MIN(wanted.size, (size_t)n);
  assert_true(max_cost == INFINITY ? nbest.size == count : nbest.size >= count);
  for (size_t i = 0; i < CHL_MIN(count, nbest.size); i++) {
    chl_fst_add_word_penalty(&nbest.data[i], ranking.word_penalty / 2);
    path_list got = list_lattice_paths(&nbest.data[i], INFINITY);
    assert_int_equal(got.size, 1);
    assert_true(has_path(&all, got.data));
    assert_true(got.data->cost == wanted.data[i].cost && got.data->graph == wanted.data[i].graph);
    if (lattice->kind == CHL_FST_COMPACT_LATTICE) {
      assert_true(same_symbols(&got.data->string, &wanted.data[i].string));
    }
    chl_vec_clear(&got);
  }
  chl_vec_clear(&all);
  chl_vec_clear(&wanted);
  chl_path_list_clear(&nbest);
}

static void nbest_lists_keep_both_costs_and_the_frames(UNUSED_STATE) {
  chl_random random = {2};
  for (int i = 0; i < NUM_LATTICES; i++) {
    const bool cyclic = i % 3 == 0;
    chl_fst lattice = random_lattice(&random, i, cyclic);
    check_nbest(&lattice, cyclic ? CYCLIC_COST_LIMIT : INFINITY, 1 + i % 7, i % 5 < 2);
    chl_fst_clear(&lattice);
  }
}

static void random_paths_are_paths_of_the_lattice(UNUSED_STATE) {
  chl_random random = {3};
  for (int i = 0; i < NUM_LATTICES / 10; i++) {
    chl_fst lattice = random_lattice(&random, i, false);
    chl_path_list nbest = {0};
    assert_ok(chl_lattice_random_paths(&nbest, &lattice, 3, &random));
    chl_fst_remove_costs(&lattice);
    path_list all = list_lattice_paths(&lattice, INFINITY);
    assert_int_equal(nbest.size, all.size == 0 ? 0 : 3);
    for (size_t j = 0; j < nbest.size; j++) {
      path_list got = list_lattice_paths(&nbest.data[j], INFINITY);
      assert_true(got.size == 1 && has_path(&all, got.data));
      chl_vec_clear(&got);
    }
    chl_vec_clear(&all);
    chl_path_list_clear(&nbest);
    chl_fst_clear(&lattice);
  }
}

static chl_determinize_options options_with_beam(float beam) {
  chl_determinize_options options;
  chl_options_init(&options, chl_determinize_option_table);
  options.beam = beam;
  return options;
}

static void assert_deterministic(const chl_fst *lattice) {
  assert_true(chl_fst_is_top_sorted(lattice));
  assert_false(chl_fst_has_output_epsilons(lattice));
  for (int32_t s = 0; s < lattice->num_states; s++) {
    for (const chl_arc *a = chl_arcs_begin(lattice, s); a != chl_arcs_end(lattice, s); a++) {
      for (const chl_arc *b = chl_arcs_begin(lattice, s); b != a; b++) {
        assert_int_not_equal(a->olabel, b->olabel);
      }
    }
  }
}

// Returns the beam that was reached.
static double check_determinization(chl_fst *lattice, const chl_determinize_options *options) {
  path_list wanted = list_lattice_paths(lattice, INFINITY);
  keep_distinct(&wanted, false);
  double beam;
  assert_ok(chl_lattice_determinize(lattice, &beam, options));
  assert_deterministic(lattice);
  path_list got = list_lattice_paths(lattice, INFINITY);
  for (size_t i = 0; i < wanted.size; i++) {
    const double excess = wanted.data[i].cost - wanted.data[0].cost;
    if (excess < beam || (excess == beam && beam == options->beam)) {
      assert_true(has_path(&got, &wanted.data[i]));
    }
  }
  if (wanted.size > 0) assert_true(got.size > 0 && got.data[0].cost == wanted.data[0].cost);
  for (size_t i = 0; beam == options->beam && i < got.size; i++) {
    assert_true(has_path(&wanted, &got.data[i]));
  }
  chl_vec_clear(&got);
  chl_vec_clear(&wanted);
  return beam;
}

static void determinization_keeps_each_sentences_best_path(UNUSED_STATE) {
  static const float beams[] = {0, 1, 2.5F, 100, INFINITY};
  chl_random random = {4};
  for (int i = 0; i < NUM_LATTICES; i++) {
    chl_fst lattice = random_lattice(&random, i, false);
    const chl_determinize_options options = options_with_beam(beams[i % CHL_COUNT(beams)]);
    assert_true(check_determinization(&lattice, &options) == options.beam);
    chl_fst_clear(&lattice);
  }
}

static void limits_narrow_the_beam_and_spare_the_best_path(UNUSED_STATE) {
  chl_random random = {5};
  int num_narrowed[3] = {0};
  for (int i = 0; i < NUM_LATTICES; i++) {
    chl_fst lattice = random_lattice(&random, i, false);
    chl_determinize_options options = options_with_beam(4);
    int32_t *limits[] = {&options.max_mem, &options.max_states, &options.max_arcs};
    *limits[i % 3] = 1 + i % 5;
    num_narrowed[i % 3] += check_determinization(&lattice, &options) < options.beam;
    chl_fst_clear(&lattice);
  }
  for (int i = 0; i < 3; i++) assert_true(num_narrowed[i] > 100);
}

static chl_status determinize(chl_fst *lattice) {
  const chl_determinize_options options = options_with_beam(100);
  double beam;
  return chl_lattice_determinize(lattice, &beam, &options);
}

static chl_status minimize(chl_fst *lattice) {
  CHL_TRY(determinize(lattice));
  return chl_lattice_minimize(lattice, 0.001F);
}

// Words 1 and 2 leave equal totals, which Kaldi would take for the same state.
static void states_that_differ_only_in_the_split_of_costs_stay_apart(UNUSED_STATE) {
  chl_fst lattice = graph_from_text("0 1 1\n0 2 1 1,0,\n0 1 2\n0 2 2 0,1,\n1 3 3\n2 3 4\n3\n",
                                    CHL_FST_COMPACT_LATTICE);
  const chl_determinize_options options = options_with_beam(100);
  check_determinization(&lattice, &options);
  chl_fst_clear(&lattice);
}

static void minimization_keeps_every_path(UNUSED_STATE) {
  chl_random random = {6};
  for (int i = 0; i < NUM_LATTICES; i++) {
    chl_fst lattice = random_lattice(&random, i, false);
    path_list wanted = list_lattice_paths(&lattice, INFINITY);
    keep_distinct(&wanted, false);
    assert_ok(minimize(&lattice));
    assert_deterministic(&lattice);
    assert_same_paths(list_lattice_paths(&lattice, INFINITY), wanted);
    chl_fst_clear(&lattice);
  }
}

static void minimization_merges_states_after_pushing(UNUSED_STATE) {
  chl_fst lattice =
      graph_from_text("0 1 1 1,0,7\n0 2 2 2,0,7_8\n1 3 3 0,2,8_9\n2 4 3 0,5,\n3\n4 1,0,9\n",
                      CHL_FST_COMPACT_LATTICE);
  assert_ok(minimize(&lattice));
  assert_string_equal(graph_text(&lattice), "0 1 1 1,2,7_8_9\n0 1 2 3,5,7_8_9\n1 2 3\n2\n");
  chl_fst_clear(&lattice);
}

static chl_status list_unique(chl_fst *lattice) {
  chl_path_list nbest = {0};
  const chl_status status = chl_lattice_nbest(&nbest, lattice, (chl_ranking){1, 2, 0}, 5, true);
  chl_path_list_clear(&nbest);
  return status;
}

static void algorithms_survive_failed_allocations(UNUSED_STATE) {
  chl_random random = {7};
  for (int i = 0; i < 40; i++) {
    chl_fst lattice = random_lattice(&random, i, false);
    assert_survives_failed_allocations(swap_kind, &lattice);
    assert_survives_failed_allocations(minimize, &lattice);
    assert_survives_failed_allocations(list_unique, &lattice);
    chl_fst_clear(&lattice);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(conversion_keeps_every_path),
      cmocka_unit_test(nbest_lists_keep_both_costs_and_the_frames),
      cmocka_unit_test(random_paths_are_paths_of_the_lattice),
      cmocka_unit_test(determinization_keeps_each_sentences_best_path),
      cmocka_unit_test(limits_narrow_the_beam_and_spare_the_best_path),
      cmocka_unit_test(states_that_differ_only_in_the_split_of_costs_stay_apart),
      cmocka_unit_test(minimization_keeps_every_path),
      cmocka_unit_test(minimization_merges_states_after_pushing),
      cmocka_unit_test(algorithms_survive_failed_allocations),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
