// Composition, determinisation, minimisation, pushing and reversal, against path enumeration.
#include "base/macros.h"
#include "base/random.h"
#include "fst/builder.h"
#include "fst/compose.h"
#include "fst/connect.h"
#include "fst/determinize.h"
#include "fst/epsilon.h"
#include "fst/minimize.h"
#include "fst/push.h"
#include "fst/reverse.h"
#include "fst/sort.h"
#include "fst/sum_epsilons.h"
#include "support/check.h"

// A sequence of labels 1 and 2 is written in binary after a leading 1.
enum { MAX_LENGTH = 6, NUM_CODES = 2 << MAX_LENGTH, TRIALS = 400, ROOM = 10000 };

typedef struct {
  double best[NUM_CODES];  // The cost of the best path.
  double sum[NUM_CODES];   // The probability of all.
} language;

static void walk(language *out, const chl_fst *fst, int32_t state, int code, double cost) {
  const double total = cost + fst->final[state].graph;
  out->best[code] = fmin(out->best[code], total);
  out->sum[code] += exp(-total);
  for (const chl_arc *arc = chl_arcs_begin(fst, state); arc != chl_arcs_end(fst, state); arc++) {
    const int next = arc->ilabel == CHL_EPSILON ? code : 2 * code + arc->ilabel - 1;
    if (next < NUM_CODES) walk(out, fst, arc->next, next, cost + arc->weight.graph);
  }
}

static language enumerate(const chl_fst *fst) {
  language out = {0};
  for (int code = 0; code < NUM_CODES; code++) out.best[code] = INFINITY;
  if (!chl_fst_is_empty(fst)) walk(&out, fst, fst->start, 1, 0);
  return out;
}

static void assert_costs(const double *got, const double *wanted, double shift) {
  for (int code = 1; code < NUM_CODES; code++) {
    assert_int_equal(isinf(got[code]), isinf(wanted[code]));
    if (!isinf(got[code])) assert_near(got[code], wanted[code] + shift, 1e-4);
  }
}

enum { CYCLES = 1, EPSILONS = 2, COSTS = 4 };

// Connected. Costs are multiples of 1/4, so that no rounding changes them.
static chl_fst random_acceptor(chl_random *random, int traits) {
  chl_builder builder = {0};
  const int32_t num_states = 2 + (int32_t)chl_random_below(random, 6);
  const uint64_t num_costs = traits & COSTS ? 5 : 1;
  chl_builder_ensure_states(&builder, num_states);
  for (int32_t i = 0; i < 2 * num_states; i++) {
    int32_t from = (int32_t)chl_random_below(random, (uint64_t)num_states);
    int32_t to = (int32_t)chl_random_below(random, (uint64_t)num_states);
    if (!(traits & CYCLES) && from == to) continue;
    if (!(traits & CYCLES) && from > to) CHL_SWAP(from, to);
    const bool may_be_epsilon = (traits & EPSILONS) && from < to;
    const int32_t label = 2 - (int32_t)chl_random_below(random, 2 + may_be_epsilon);
    const chl_weight weight = chl_tropical((float)chl_random_below(random, num_costs) / 4);
    chl_builder_add_arc(&builder, from, (chl_arc){label, label, to, weight});
    if (i % 4 == 0) chl_builder_set_final(&builder, to, weight);
  }
  chl_fst fst = {0};
  assert_ok(chl_builder_finish(&fst, &builder));
  assert_ok(chl_fst_connect(&fst));
  return fst;
}

// Each row is source, destination, label, cost. The last state is final.
static chl_fst acceptor_of(int32_t num_states, const int (*rows)[4], size_t count) {
  chl_builder builder = {0};
  chl_builder_ensure_states(&builder, num_states);
  chl_builder_set_final(&builder, num_states - 1, CHL_WEIGHT_ONE);
  for (size_t i = 0; i < count; i++) {
    chl_builder_add_arc(
        &builder, rows[i][0],
        (chl_arc){rows[i][2], rows[i][2], rows[i][1], chl_tropical((float)rows[i][3])});
  }
  chl_fst fst = {0};
  assert_ok(chl_builder_finish(&fst, &builder));
  return fst;
}

static void assert_deterministic(const chl_fst *fst) {
  for (int32_t s = 0; s < fst->num_states; s++) {
    int32_t previous = CHL_EPSILON;
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      assert_true(arc->ilabel > previous);
      previous = arc->ilabel;
    }
  }
}

// Weighted cyclic graphs may have no deterministic equivalent.
static int determinizable_traits(int trial) { return EPSILONS | (trial % 2 ? CYCLES : COSTS); }

static void determinizing_keeps_best_costs(UNUSED_STATE) {
  chl_random random = {1};
  for (int trial = 0; trial < TRIALS; trial++) {
    chl_fst fst = random_acceptor(&random, determinizable_traits(trial));
    const language before = enumerate(&fst);
    assert_ok(chl_fst_determinize(&fst, ROOM));
    assert_deterministic(&fst);
    const language after = enumerate(&fst);
    assert_costs(after.best, before.best, 0);
    chl_fst_clear(&fst);
  }
}

static void endless_determinizing_stops_at_the_limit(UNUSED_STATE) {
  // Two loops with one label and different costs: the residual grows for ever.
  static const int rows[][4] = {{0, 1, 1, 0}, {0, 2, 1, 0}, {1, 1, 1, 1},
                                {2, 2, 1, 2}, {1, 3, 1, 0}, {2, 3, 2, 0}};
  chl_fst fst = acceptor_of(4, rows, CHL_COUNT(rows));
  assert_fails(chl_fst_determinize(&fst, 500), CHL_LIMIT, "limit of 500 states");
  chl_fst_clear(&fst);
}

// By Brzozowski's theorem, reversing and determinising twice gives the minimal automaton. Only the
// start, which reversal adds, may be left with a twin.
static int32_t states_after_double_reversal(const chl_fst *fst) {
  chl_fst copy = {0};
  assert_ok(chl_fst_copy(&copy, fst));
  for (int pass = 0; pass < 2; pass++) {
    assert_ok(chl_fst_reverse(&copy));
    assert_ok(chl_fst_determinize(&copy, ROOM));
  }
  const int32_t num_states = copy.num_states;
  chl_fst_clear(&copy);
  return num_states;
}

static void minimizing_keeps_costs_and_is_minimal(UNUSED_STATE) {
  chl_random random = {2};
  int num_shrunk = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    const int traits = trial % 3 == 0 ? EPSILONS : determinizable_traits(trial);
    chl_fst fst = random_acceptor(&random, traits);
    const language before = enumerate(&fst);
    assert_ok(chl_fst_determinize(&fst, ROOM));
    const int32_t num_states = fst.num_states;
    if (trial % 4 == 0 && !(traits & CYCLES)) assert_ok(chl_fst_top_sort(&fst));
    assert_ok(chl_fst_minimize(&fst));
    num_shrunk += fst.num_states < num_states;
    assert_deterministic(&fst);
    const language after = enumerate(&fst);
    assert_costs(after.best, before.best, 0);
    if (!(traits & COSTS)) {
      const int32_t surplus = states_after_double_reversal(&fst) - fst.num_states;
      assert_in_range(surplus, 0, traits & CYCLES ? 1 : 0);
    }
    chl_fst_clear(&fst);
  }
  assert_true(num_shrunk > TRIALS / 20);
}

static void minimizing_sees_through_the_placing_of_costs(UNUSED_STATE) {
  static const int rows[][4] = {{0, 1, 1, 0}, {0, 2, 2, 0}, {1, 3, 1, 1},
                                {1, 3, 2, 2}, {2, 3, 1, 5}, {2, 3, 2, 6}};
  chl_fst fst = acceptor_of(4, rows, CHL_COUNT(rows));
  assert_ok(chl_fst_minimize(&fst));
  assert_int_equal(fst.num_states, 3);
  assert_int_equal(chl_fst_num_arcs(&fst), 4);
  chl_fst_clear(&fst);
}

static void merging_states_needs_no_determinism(UNUSED_STATE) {
  chl_random random = {3};
  for (int trial = 0; trial < TRIALS; trial++) {
    chl_fst fst = random_acceptor(&random, CYCLES | (trial % 2 ? COSTS : 0));
    const language before = enumerate(&fst);
    assert_ok(chl_fst_merge_states(&fst, 0.25F));
    const language after = enumerate(&fst);
    assert_costs(after.best, before.best, 0);
    chl_fst_clear(&fst);
  }
}

enum { MAX_UNROLLED = 7 * 8 };

// Each state is repeated, and each arc leads to any copy of its destination. One final cost is then
// changed, which tells apart the states that lead to it, some by a long way round.
static chl_fst unroll(const chl_fst *fst, int32_t copies, chl_random *random) {
  chl_builder builder = {0};
  const int32_t num_states = copies * fst->num_states;
  chl_builder_ensure_states(&builder, num_states);
  for (int32_t s = 0; s < num_states; s++) {
    const int32_t original = s % fst->num_states;
    chl_builder_set_final(&builder, s,
                          s == num_states - 1 ? chl_tropical(9) : fst->final[original]);
    for (size_t i = fst->arc_begin[original]; i < fst->arc_begin[original + 1]; i++) {
      chl_arc arc = fst->arcs[i];
      arc.next += fst->num_states * (int32_t)chl_random_below(random, (uint64_t)copies);
      chl_builder_add_arc(&builder, s, arc);
    }
  }
  chl_fst out = {0};
  assert_ok(chl_builder_finish(&out, &builder));
  assert_ok(chl_fst_connect(&out));
  return out;
}

static bool can_follow(const chl_fst *fst, bool differ[][MAX_UNROLLED], int32_t s, int32_t t) {
  for (const chl_arc *a = chl_arcs_begin(fst, s); a != chl_arcs_end(fst, s); a++) {
    bool found = false;
    for (const chl_arc *b = chl_arcs_begin(fst, t); b != chl_arcs_end(fst, t); b++) {
      found |=
          a->ilabel == b->ilabel && a->weight.graph == b->weight.graph && !differ[a->next][b->next];
    }
    if (!found) return false;
  }
  return fst->final[s].graph == fst->final[t].graph;
}

// The plain method: strike out pairs of states until each of a pair can follow the other's arcs.
static int32_t count_classes(const chl_fst *fst) {
  bool differ[MAX_UNROLLED][MAX_UNROLLED] = {0};
  assert_true(fst->num_states <= MAX_UNROLLED);
  for (bool changed = true; changed;) {
    changed = false;
    for (int32_t s = 0; s < fst->num_states; s++) {
      for (int32_t t = 0; t < fst->num_states; t++) {
        if (differ[s][t] || can_follow(fst, differ, s, t)) continue;
        differ[s][t] = differ[t][s] = changed = true;
      }
    }
  }
  int32_t count = 0;
  for (int32_t s = 0; s < fst->num_states; s++) {
    int32_t first_alike = 0;
    while (differ[s][first_alike]) first_alike++;
    count += first_alike == s;
  }
  return count;
}

static void merging_states_finds_the_classes_that_pairs_do(UNUSED_STATE) {
  chl_random random = {9};
  int num_partly_merged = 0;
  for (int trial = 0; trial < 5 * TRIALS; trial++) {
    chl_fst seed = random_acceptor(&random, CYCLES | (trial % 2 ? COSTS : 0));
    if (chl_fst_is_empty(&seed)) continue;
    chl_fst fst = unroll(&seed, 2 + trial % 7, &random);
    const int32_t num_states = fst.num_states, num_classes = count_classes(&fst);
    const language before = enumerate(&fst);
    assert_ok(chl_fst_merge_states(&fst, 0.25F));
    assert_int_equal(fst.num_states, num_classes);
    const language after = enumerate(&fst);
    assert_costs(after.best, before.best, 0);
    num_partly_merged += seed.num_states < num_classes && num_classes < num_states;
    chl_fst_clear(&seed);
    chl_fst_clear(&fst);
  }
  assert_true(num_partly_merged > TRIALS / 2);
}

static void composing_multiplies_the_sums_over_paths(UNUSED_STATE) {
  chl_random random = {4};
  int num_empty = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    chl_fst first = random_acceptor(&random, CYCLES | EPSILONS | COSTS);
    chl_fst second = random_acceptor(&random, CYCLES | EPSILONS | COSTS);
    assert_ok(chl_fst_sort_arcs(&second, CHL_INPUT_LABELS));
    const language a = enumerate(&first), b = enumerate(&second);
    assert_ok(chl_fst_compose(&first, &first, &second, ROOM));
    num_empty += chl_fst_is_empty(&first);
    const language both = enumerate(&first);
    for (int code = 1; code < NUM_CODES; code++) {
      assert_near(both.sum[code], a.sum[code] * b.sum[code], 1e-5 * (1 + both.sum[code]));
    }
    chl_fst_clear(&first);
    chl_fst_clear(&second);
  }
  assert_in_range(num_empty, 1, TRIALS * 3 / 4);
}

static void summing_epsilons_keeps_the_sums_over_paths(UNUSED_STATE) {
  chl_random random = {8};
  chl_fst out = {0};
  int num_with_epsilons = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    chl_fst fst = random_acceptor(&random, CYCLES | EPSILONS | COSTS);
    num_with_epsilons += chl_fst_has_epsilons(&fst);
    assert_ok(chl_fst_sum_epsilons(&out, &fst));
    assert_false(chl_fst_has_epsilons(&out));
    const language before = enumerate(&fst), after = enumerate(&out);
    for (int code = 1; code < NUM_CODES; code++) {
      assert_near(after.sum[code], before.sum[code], 1e-5 * before.sum[code]);
    }
    chl_fst_clear(&fst);
  }
  assert_true(num_with_epsilons > TRIALS / 4);
  chl_fst_clear(&out);
}

static void composing_transducers_chains_their_labels(UNUSED_STATE) {
  static const int row[][4] = {{0, 1, 7, 1}};
  chl_fst first = acceptor_of(2, row, 1), second = acceptor_of(2, row, 1), out = {0};
  first.arcs[0].ilabel = 3;
  second.arcs[0].olabel = 9;
  assert_fails(chl_fst_compose(&out, &first, &second, 1), CHL_LIMIT, "composition");
  assert_ok(chl_fst_compose(&out, &first, &second, 2));
  assert_int_equal(out.arcs[0].ilabel, 3);
  assert_int_equal(out.arcs[0].olabel, 9);
  assert_near(out.arcs[0].weight.graph, 2, 0);
  chl_fst_clear(&first);
  chl_fst_clear(&second);
  chl_fst_clear(&out);
}

static void algorithms_refuse_what_they_would_get_wrong(UNUSED_STATE) {
  static const int rows[][4] = {{0, 1, 2, 0}, {0, 1, 1, 1}};
  chl_fst fst = acceptor_of(2, rows, CHL_COUNT(rows)), out = {0};
  assert_fails(chl_fst_compose(&out, &fst, &fst, ROOM), CHL_INVALID, "not sorted by input label");
  fst.arcs[0].olabel = 5;
  assert_fails(chl_fst_determinize(&fst, ROOM), CHL_INVALID, "not a transducer");
  assert_fails(chl_fst_minimize(&fst), CHL_INVALID, "not a transducer");
  assert_fails(chl_fst_merge_states(&fst, 1), CHL_INVALID, "not a transducer");
  fst.arcs[0].ilabel = fst.arcs[0].olabel = 1;
  assert_fails(chl_fst_minimize(&fst), CHL_INVALID, "two arcs with one label");
  fst.arcs[0].ilabel = fst.arcs[0].olabel = CHL_EPSILON;
  assert_fails(chl_fst_minimize(&fst), CHL_INVALID, "an epsilon arc");
  fst.kind = CHL_FST_LATTICE;
  assert_fails(chl_fst_determinize(&fst, ROOM), CHL_INVALID, "not a lattice");
  assert_fails(chl_fst_minimize(&fst), CHL_INVALID, "not a lattice");
  chl_fst_clear(&fst);
}

static void pushing_leaves_a_free_way_out_of_each_state(UNUSED_STATE) {
  chl_random random = {5};
  for (int trial = 0; trial < TRIALS; trial++) {
    chl_fst fst = random_acceptor(&random, COSTS);
    const language before = enumerate(&fst);
    double total = INFINITY;
    for (int code = 1; code < NUM_CODES; code++) total = fmin(total, before.best[code]);
    assert_ok(chl_fst_push(&fst, CHL_REMOVE_TOTAL));
    const language after = enumerate(&fst);
    assert_costs(after.best, before.best, -total);
    for (int32_t s = 0; s < fst.num_states; s++) {
      double least = fst.final[s].graph;
      for (const chl_arc *arc = chl_arcs_begin(&fst, s); arc != chl_arcs_end(&fst, s); arc++) {
        least = fmin(least, arc->weight.graph);
      }
      assert_near(least, 0, 0);
    }
    chl_fst_clear(&fst);
  }
}

static double outgoing_probability(const chl_fst *fst, int32_t state) {
  double sum = expf(-fst->final[state].graph);
  for (const chl_arc *arc = chl_arcs_begin(fst, state); arc != chl_arcs_end(fst, state); arc++) {
    sum += expf(-arc->weight.graph);
  }
  return sum;
}

static void stochastic_pushing_equalises_the_sums(UNUSED_STATE) {
  chl_random random = {6};
  for (int trial = 0; trial < TRIALS; trial++) {
    chl_fst fst = random_acceptor(&random, CYCLES | COSTS);
    const language before = enumerate(&fst);
    assert_ok(chl_fst_push_stochastic(&fst));
    const language after = enumerate(&fst);
    assert_costs(after.best, before.best, 0);
    for (int32_t s = 1; s < fst.num_states; s++) {
      assert_near(outgoing_probability(&fst, s) / outgoing_probability(&fst, 0), 1, 0.01);
    }
    chl_fst_clear(&fst);
  }
}

static void reversing_turns_each_sequence_round(UNUSED_STATE) {
  chl_random random = {7};
  for (int trial = 0; trial < TRIALS; trial++) {
    chl_fst fst = random_acceptor(&random, CYCLES | EPSILONS | COSTS);
    const language before = enumerate(&fst);
    assert_ok(chl_fst_reverse(&fst));
    const language after = enumerate(&fst);
    for (int code = 1; code < NUM_CODES; code++) {
      int mirrored = 1;
      for (int rest = code; rest > 1; rest /= 2) mirrored = 2 * mirrored + rest % 2;
      assert_near(after.sum[mirrored], before.sum[code], 1e-9 * (1 + before.sum[code]));
    }
    chl_fst_clear(&fst);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(determinizing_keeps_best_costs),
      cmocka_unit_test(endless_determinizing_stops_at_the_limit),
      cmocka_unit_test(minimizing_keeps_costs_and_is_minimal),
      cmocka_unit_test(minimizing_sees_through_the_placing_of_costs),
      cmocka_unit_test(merging_states_needs_no_determinism),
      cmocka_unit_test(merging_states_finds_the_classes_that_pairs_do),
      cmocka_unit_test(composing_multiplies_the_sums_over_paths),
      cmocka_unit_test(summing_epsilons_keeps_the_sums_over_paths),
      cmocka_unit_test(composing_transducers_chains_their_labels),
      cmocka_unit_test(algorithms_refuse_what_they_would_get_wrong),
      cmocka_unit_test(pushing_leaves_a_free_way_out_of_each_state),
      cmocka_unit_test(stochastic_pushing_equalises_the_sums),
      cmocka_unit_test(reversing_turns_each_sequence_round),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
