// Posteriors, oracles and MBR against the enumeration of every path of small random lattices; and
// the short cuts for long lattices against the same code without them.
#include "base/macros.h"
#include "base/random.h"
#include "fst/builder.h"
#include "fst/paths.h"
#include "lat/convert.h"
#include "lat/mbr.h"
#include "lat/oracle.h"
#include "lat/oracle_bound.h"
#include "lat/oracle_path.h"
#include "lat/posteriors.h"
#include "lat/slot_distances.h"
#include "support/check.h"

enum { NUM_CASES = 2000, MAX_STATES = 7, MAX_FRAMES = 2 * MAX_STATES, NUM_IDS = 3 };
enum { MAX_WORDS = 600 };

static int32_t draw(chl_random *random, int32_t bound) {
  return (int32_t)chl_random_below(random, (uint64_t)bound);
}

static chl_weight random_weight(chl_builder *builder, chl_random *random, int32_t num_frames) {
  int32_t ids[MAX_FRAMES];
  for (int32_t i = 0; i < num_frames; i++) ids[i] = 1 + draw(random, NUM_IDS);
  const int32_t string = chl_builder_add_string(builder, (chl_span){ids, (size_t)num_frames});
  return (chl_weight){(float)draw(random, 3), (float)draw(random, 5) / 2 - 1, string};
}

static void add_arc(chl_builder *builder, int32_t from, int32_t to, int32_t word, chl_weight cost) {
  chl_builder_add_arc(builder, from, (chl_arc){word, word, to, cost});
}

// It has ties, epsilons, arcs with no frames, final strings, dead ends and a complete path.
static void make_small_lattice(chl_fst *out, chl_random *random) {
  chl_builder builder = {.kind = CHL_FST_COMPACT_LATTICE};
  const int32_t count = 1 + draw(random, MAX_STATES);
  int32_t times[MAX_STATES + 1] = {0};
  for (int32_t s = 1; s <= count; s++) times[s] = times[s - 1] + draw(random, 3);
  chl_builder_ensure_states(&builder, count);
  for (int32_t s = 0; s < count; s++) {
    for (int32_t t = s + 1; t < count; t++) {
      for (int32_t n = draw(random, 4) - 1 + (s == 0 && t == count - 1 ? 2 : 0); n > 0; n--) {
        const int32_t word = draw(random, 4);
        add_arc(&builder, s, t, word, random_weight(&builder, random, times[t] - times[s]));
      }
    }
    if (s == count - 1 || draw(random, 4) == 0) {
      chl_builder_set_final(&builder, s, random_weight(&builder, random, times[count] - times[s]));
    }
  }
  assert_ok(chl_builder_finish(out, &builder));
}

// Each step offers about three words, some of which skip the next step.
static void make_long_lattice(chl_fst *out, chl_ints *words, chl_random *random, int32_t length) {
  chl_builder builder = {.kind = CHL_FST_COMPACT_LATTICE};
  chl_builder_ensure_states(&builder, length + 1);
  words->size = 0;
  for (int32_t s = 0; s < length; s++) {
    for (int32_t n = 0; n < 3; n++) {
      const int32_t word = draw(random, 30), step = n == 2 && s + 2 <= length ? 2 : 1;
      add_arc(&builder, s, s + step, word, random_weight(&builder, random, step));
      if (n == 0 && draw(random, 8) > 0) assert_ok(chl_vec_push(words, word));
      if (draw(random, 12) == 0) assert_ok(chl_vec_push(words, 1 + draw(random, 30)));
    }
  }
  chl_builder_set_final(&builder, length, CHL_WEIGHT_ONE);
  assert_ok(chl_builder_finish(out, &builder));
}

typedef struct {
  int32_t words[MAX_STATES], frames[MAX_FRAMES];
  size_t num_words, num_frames;
  double cost;
} path;

typedef CHL_VEC(path) path_list;

static path extended(path so_far, const chl_fst *lattice, int32_t word, chl_weight weight) {
  const chl_span frames = chl_strings_get(&lattice->strings, weight.string);
  for (size_t i = 0; i < frames.size; i++) so_far.frames[so_far.num_frames++] = frames.data[i];
  if (word != CHL_EPSILON) so_far.words[so_far.num_words++] = word;
  so_far.cost += chl_weight_cost(weight);
  return so_far;
}

static void enumerate(path_list *paths, const chl_fst *lattice, int32_t state, path so_far) {
  if (chl_fst_is_final(lattice, state)) {
    assert_ok(chl_vec_push(paths, extended(so_far, lattice, CHL_EPSILON, lattice->final[state])));
  }
  for (const chl_arc *arc = chl_arcs_begin(lattice, state); arc != chl_arcs_end(lattice, state);
       arc++) {
    enumerate(paths, lattice, arc->next, extended(so_far, lattice, arc->olabel, arc->weight));
  }
}

static int64_t edit_distance(chl_span a, chl_span b) {
  chl_word_errors errors;
  assert_ok(chl_count_word_errors(&errors, a, b));
  return chl_total_errors(&errors);
}

static double total_probability(const path_list *paths) {
  double total = 0;
  for (size_t i = 0; i < paths->size; i++) total += exp(-paths->data[i].cost);
  return total;
}

typedef void property(chl_fst *lattice, const path_list *paths, chl_random *random);

// Every other lattice is checked in its state-level form.
static void for_small_lattices(property *check) {
  chl_fst lattice = {0};
  path_list paths = {0};
  for (uint64_t seed = 0; seed < NUM_CASES; seed++) {
    chl_random random = {seed};
    make_small_lattice(&lattice, &random);
    paths.size = 0;
    enumerate(&paths, &lattice, lattice.start, (path){0});
    if (seed % 2 == 1) assert_ok(chl_lattice_convert(&lattice, CHL_FST_LATTICE));
    assert_non_null(paths.data);
    if (paths.data != NULL) check(&lattice, &paths, &random);
  }
  chl_fst_clear(&lattice);
  chl_vec_clear(&paths);
}

static void check_posteriors(chl_fst *lattice, const path_list *paths, chl_random *random) {
  (void)random;
  chl_posteriors found = {0};
  assert_ok(chl_lattice_posteriors(&found, lattice));
  const double total = total_probability(paths);
  assert_near(found.log_likelihood, log(total), 1e-9);
  assert_int_equal(found.frames.ends.size, paths->data[0].num_frames);
  for (size_t t = 0, entry = 0; t < found.frames.ends.size; t++) {
    double expected[NUM_IDS + 1] = {0};
    for (size_t i = 0; i < paths->size; i++) {
      expected[paths->data[i].frames[t]] += exp(-paths->data[i].cost) / total;
    }
    for (int32_t id = 1; id <= NUM_IDS; id++) {
      if (expected[id] == 0) continue;
      assert_int_equal(found.frames.entries.data[entry].index, id);
      assert_near(found.frames.entries.data[entry++].value, expected[id], 1e-6);
    }
    assert_int_equal(found.frames.ends.data[t], entry);
  }
  chl_posteriors_clear(&found);
}

static void check_oracle(chl_fst *lattice, const path_list *paths, chl_random *random) {
  int32_t reference[MAX_STATES];
  const chl_span truth = {reference, (size_t)draw(random, MAX_STATES)};
  for (size_t i = 0; i < truth.size; i++) reference[i] = 1 + draw(random, 4);
  chl_oracle oracle = {0};
  const chl_intern none = {0};
  assert_ok(chl_lattice_oracle(&oracle, lattice, truth, &none, (size_t)draw(random, 20)));
  int64_t fewest = INT64_MAX;
  double cheapest = INFINITY;  // Of the paths with the oracle's words.
  for (size_t i = 0; i < paths->size; i++) {
    const chl_span words = {paths->data[i].words, paths->data[i].num_words};
    fewest = CHL_MIN(fewest, edit_distance(truth, words));
    if (chl_span_compare(words, chl_span_of(&oracle.words)) == 0) {
      cheapest = fmin(cheapest, paths->data[i].cost);
    }
  }
  assert_int_equal(chl_total_errors(&oracle.errors), fewest);
  assert_int_equal(edit_distance(truth, chl_span_of(&oracle.words)), fewest);
  assert_int_equal(oracle.errors.insertions - oracle.errors.deletions,
                   (int64_t)oracle.words.size - (int64_t)truth.size);

  chl_fst best = {0};
  chl_path_symbols symbols = {0};
  assert_ok(chl_lattice_path_of_words(&best, lattice, chl_span_of(&oracle.words), &none));
  assert_ok(chl_fst_path_symbols(&symbols, &best));
  assert_int_equal(chl_span_compare(chl_span_of(&symbols.output), chl_span_of(&oracle.words)), 0);
  assert_int_equal(symbols.string.size, paths->data[0].num_frames);
  assert_true(chl_weight_cost(symbols.costs) == cheapest);
  chl_path_symbols_clear(&symbols);
  chl_fst_clear(&best);
  chl_oracle_clear(&oracle);
}

static void check_mbr(chl_fst *lattice, const path_list *paths, chl_random *random) {
  const size_t num_frames = paths->data[0].num_frames;
  const chl_mbr_options options = {draw(random, 2) == 0, draw(random, 2) == 0};
  const int32_t given[] = {1 + draw(random, 4), draw(random, 4), draw(random, 4)};
  const chl_span *hypothesis = draw(random, 2) == 0 ? &(chl_span){given, 3} : NULL;
  chl_mbr mbr = {0};
  chl_ints words = {0};
  assert_ok(chl_lattice_mbr(&mbr, lattice, hypothesis, &options));
  assert_ok(chl_mbr_word_ids(&words, &mbr));
  chl_drop_wildcards(&words, &(chl_intern){0});

  // The recursion gives an upper bound, which is tight where paths do not meet.
  double risk = 0;
  for (size_t i = 0; i < paths->size; i++) {
    const path *p = &paths->data[i];
    risk += exp(-p->cost) *
            (double)edit_distance(chl_span_of(&words), (chl_span){p->words, p->num_words});
  }
  risk /= total_probability(paths);
  assert_true(mbr.sausage.risk >= risk - 1e-6);
  if (paths->size == 1) assert_near(mbr.sausage.risk, risk, 1e-3);

  for (size_t i = 0; i < mbr.sausage.bins.size; i++) {
    const chl_bin *bin = &mbr.sausage.bins.data[i];
    double sum = 0;
    for (size_t j = 0; j < bin->count; j++)
      sum += mbr.sausage.entries.data[bin->first + j].posterior;
    assert_near(sum, 1, 1e-5);
  }
  float time = 0;
  for (size_t i = 0; i < mbr.words.size; i++) {
    assert_true(time <= mbr.words.data[i].begin &&
                mbr.words.data[i].begin <= mbr.words.data[i].end);
    time = mbr.words.data[i].end;
  }
  assert_true(time <= (float)num_frames);
  chl_vec_clear(&words);
  chl_mbr_clear(&mbr);
}

static void posteriors_are_sums_over_paths(UNUSED_STATE) { for_small_lattices(check_posteriors); }
static void the_oracle_is_the_nearest_path(UNUSED_STATE) { for_small_lattices(check_oracle); }
static void mbr_bounds_the_risk_and_orders_times(UNUSED_STATE) { for_small_lattices(check_mbr); }

// The whole table of distances, for a sorted lattice whose last state is its only final one.
static int32_t plain_oracle(const chl_fst *lattice, chl_span truth) {
  const size_t width = truth.size + 1, size = (size_t)lattice->num_states * width;
  int32_t *table = test_malloc(size * sizeof *table);
  for (size_t i = 0; i < size; i++) table[i] = i == 0 ? 0 : INT32_MAX / 2;
  for (int32_t s = 0; s < lattice->num_states; s++) {
    int32_t *from = table + (size_t)s * width;
    for (size_t q = 1; q < width; q++) from[q] = CHL_MIN(from[q], from[q - 1] + 1);
    for (const chl_arc *arc = chl_arcs_begin(lattice, s); arc != chl_arcs_end(lattice, s); arc++) {
      int32_t *to = table + (size_t)arc->next * width;
      for (size_t q = 0; q < width; q++) {
        to[q] = CHL_MIN(to[q], from[q] + (arc->olabel != CHL_EPSILON));
        if (q > 0) to[q] = CHL_MIN(to[q], from[q - 1] + (arc->olabel != truth.data[q - 1]));
      }
    }
  }
  const int32_t distance = table[size - 1];
  test_free(table);
  return distance;
}

static void bounds_and_blocks_leave_the_oracle_exact(UNUSED_STATE) {
  chl_fst lattice = {0};
  chl_ints truth = {0};
  chl_oracle oracle = {0};
  const chl_intern none = {0};
  for (uint64_t seed = 0; seed < 20; seed++) {
    make_long_lattice(&lattice, &truth, &(chl_random){seed}, 400);
    chl_drop_wildcards(&truth, &none);
    if (seed % 4 == 0) truth.size /= 5;
    assert_ok(chl_lattice_oracle(&oracle, &lattice, chl_span_of(&truth), &none, 300 * seed));
    const int32_t expected = plain_oracle(&lattice, chl_span_of(&truth));
    assert_true(expected > 64);
    assert_int_equal(chl_total_errors(&oracle.errors), expected);
    assert_int_equal(edit_distance(chl_span_of(&truth), chl_span_of(&oracle.words)), expected);
  }
  chl_oracle_clear(&oracle);
  chl_vec_clear(&truth);
  chl_fst_clear(&lattice);
}

// Three slots in four can be skipped, or all if `skips_all`.
static void make_network(chl_fst *out, chl_ints *truth, chl_random *random, bool skips_all) {
  chl_builder builder = {.kind = CHL_FST_COMPACT_LATTICE};
  const int32_t slots = 4 + draw(random, 400), vocabulary = 2 + draw(random, 60);
  const int32_t percent_spoken = draw(random, 130);
  truth->size = 0;
  chl_builder_ensure_states(&builder, slots + 1);
  for (int32_t slot = 0; slot < slots; slot++) {
    const bool skips = skips_all || slot % 4 != 3;
    int32_t word = 1 + draw(random, vocabulary);
    if (skips) add_arc(&builder, slot, slot + 1, CHL_EPSILON, CHL_WEIGHT_ONE);
    for (int32_t arcs = !skips + draw(random, 3); arcs > 0; arcs--) {
      word = 1 + draw(random, vocabulary);
      add_arc(&builder, slot, slot + 1, word, CHL_WEIGHT_ONE);
    }
    for (int32_t left = percent_spoken; draw(random, 100) < left; left -= 100) {
      assert_ok(chl_vec_push(truth, draw(random, 5) > 0 ? word : 1 + draw(random, vocabulary)));
    }
  }
  chl_builder_set_final(&builder, slots, CHL_WEIGHT_ONE);
  assert_ok(chl_builder_finish(out, &builder));
}

static void confusion_networks_get_the_errors_of_the_whole_table(UNUSED_STATE) {
  chl_fst network = {0};
  chl_ints truth = {0};
  chl_oracle oracle = {0};
  for (uint64_t seed = 0; seed < 300; seed++) {
    make_network(&network, &truth, &(chl_random){seed}, seed % 2 == 0);
    assert_true(chl_is_skippable_network(&network));
    assert_ok(chl_lattice_oracle(&oracle, &network, chl_span_of(&truth), &(chl_intern){0}, 0));
    const int32_t expected = plain_oracle(&network, chl_span_of(&truth));
    assert_int_equal(chl_total_errors(&oracle.errors), expected);
    assert_int_equal(edit_distance(chl_span_of(&truth), chl_span_of(&oracle.words)), expected);
    assert_int_equal(plain_oracle(&network, chl_span_of(&oracle.words)), 0);
  }
  chl_oracle_clear(&oracle);
  chl_vec_clear(&truth);
  chl_fst_clear(&network);
}

// The reference is the best path, with a word changed or dropped now and then.
static void scattered_errors_are_foreseen_and_never_overcounted(UNUSED_STATE) {
  chl_fst lattice = {0}, best = {0};
  chl_path_symbols spelled = {0};
  chl_ints truth = {0};
  chl_oracle oracle = {0};
  for (uint64_t seed = 0; seed < 20; seed++) {
    chl_random random = {seed};
    make_long_lattice(&lattice, &truth, &random, MAX_WORDS);
    assert_ok(chl_fst_best_path(&best, &lattice));
    assert_ok(chl_fst_path_symbols(&spelled, &best));
    truth.size = 0;
    for (size_t i = 0; i < spelled.output.size; i++) {
      const int32_t fate = draw(&random, 40);
      if (fate > 0)
        assert_ok(chl_vec_push(&truth, fate > 2 ? spelled.output.data[i] : 1 + draw(&random, 29)));
    }
    int32_t errors_after[MAX_WORDS + 1];
    assert_ok(chl_bound_oracle_errors(errors_after, &lattice, chl_span_of(&truth)));
    assert_ok(chl_lattice_oracle(&oracle, &lattice, chl_span_of(&truth), &(chl_intern){0}, 500));
    const int32_t expected = plain_oracle(&lattice, chl_span_of(&truth));
    assert_int_equal(chl_total_errors(&oracle.errors), expected);
    assert_in_range(errors_after[0], expected / 2, expected);
  }
  chl_oracle_clear(&oracle);
  chl_vec_clear(&truth);
  chl_path_symbols_clear(&spelled);
  chl_fst_clear(&best);
  chl_fst_clear(&lattice);
}

static void a_band_gives_the_bins_of_the_whole_table(UNUSED_STATE) {
  chl_fst lattice = {0};
  chl_ints words = {0}, slots = {0};
  chl_mbr mbr = {0};
  chl_sausage banded = {0};
  for (uint64_t seed = 0; seed < 5; seed++) {
    chl_random random = {seed};
    make_long_lattice(&lattice, &words, &random, 400);
    const chl_mbr_options keep_all = {.print_silence = true};
    assert_ok(chl_lattice_mbr(&mbr, &lattice, NULL, &keep_all));
    // Up to 40% of the best path's words are changed, and half as many are added.
    assert_ok(chl_mbr_word_ids(&words, &mbr));
    for (size_t i = 0; i < words.size; i++) {
      if (draw(&random, i % 2 == 1 ? 10 : 20) < (int32_t)seed) words.data[i] = draw(&random, 30);
    }
    const chl_span hypothesis = chl_span_of(&words);
    assert_ok(chl_lattice_mbr(&mbr, &lattice, &hypothesis, &keep_all));
    assert_ok(chl_mbr_word_ids(&slots, &mbr));
    assert_true(slots.size > 400);
    assert_ok(chl_lattice_sausage(&banded, &lattice, chl_span_of(&slots), 128));
    assert_false(banded.band_is_narrow);
    assert_near(banded.risk, mbr.sausage.risk, 1e-6);
    for (size_t i = 0; i < slots.size; i++) {
      const chl_timed_word *a = &banded.entries.data[banded.bins.data[i].first];
      const chl_timed_word *b = &mbr.sausage.entries.data[mbr.sausage.bins.data[i].first];
      assert_near(a->posterior, b->posterior, 1e-4);
      assert_near(banded.bins.data[i].begin, mbr.sausage.bins.data[i].begin, 1e-3);
    }
  }
  chl_sausage_clear(&banded);
  chl_mbr_clear(&mbr);
  chl_vec_clear(&words);
  chl_vec_clear(&slots);
  chl_fst_clear(&lattice);
}

static void a_band_that_loses_the_hypothesis_says_so(UNUSED_STATE) {
  chl_fst lattice = {0};
  chl_ints words = {0}, slots = {0};
  chl_mbr mbr = {0};
  make_long_lattice(&lattice, &words, &(chl_random){1}, 600);
  assert_ok(chl_lattice_mbr(&mbr, &lattice, NULL, &(chl_mbr_options){.print_silence = true}));
  assert_ok(chl_mbr_word_ids(&words, &mbr));
  // The hypothesis first lacks 100 of its words, and then has 100 too many.
  for (int extra = 0; extra < 2; extra++) {
    assert_ok(chl_vec_assign(&slots, words.data, extra ? 300 : 100));
    for (int i = 0; extra && i < 200; i++) assert_ok(chl_vec_push(&slots, i % 2 * 99));
    assert_ok(chl_vec_append(&slots, words.data + 300, words.size - 300));
    assert_ok(chl_lattice_sausage(&mbr.sausage, &lattice, chl_span_of(&slots), SIZE_MAX));
    const double exact = mbr.sausage.risk;
    for (size_t band = 64; band <= 1024; band *= 2) {
      assert_ok(chl_lattice_sausage(&mbr.sausage, &lattice, chl_span_of(&slots), band));
      assert_true(mbr.sausage.band_is_narrow || fabs(mbr.sausage.risk - exact) < 1e-3);
      if (band == 64 || band == 1024) assert_int_equal(mbr.sausage.band_is_narrow, band == 64);
    }
  }
  chl_mbr_clear(&mbr);
  chl_vec_clear(&words);
  chl_vec_clear(&slots);
  chl_fst_clear(&lattice);
}

static void errors_are_divided_by_kind(UNUSED_STATE) {
  const int32_t reference[] = {1, 2, 3, 4, 5, 6, 7}, hypothesis[] = {9, 9, 1, 2, 8, 4, 5, 7};
  chl_word_errors errors;
  assert_ok(chl_count_word_errors(&errors, (chl_span){reference, 7}, (chl_span){hypothesis, 8}));
  assert_memory_equal(&errors, (&(chl_word_errors){2, 1, 1, 7}), sizeof errors);
}

// The whole table, with Kaldi's choice among ties: an insertion, then a deletion.
static chl_word_errors plain_word_errors(chl_span reference, chl_span hypothesis) {
  static chl_word_errors table[2][MAX_WORDS + 1];
  for (size_t j = 0; j <= hypothesis.size; j++) {
    chl_word_errors *row = table[j % 2], *above = table[1 - j % 2];
    row[0] = (chl_word_errors){.insertions = (int64_t)j, .words = (int64_t)reference.size};
    for (size_t i = 1; i <= reference.size; i++) {
      row[i] = row[i - 1];
      row[i].deletions++;
      if (j == 0) continue;
      chl_word_errors inserted = above[i], paired = above[i - 1];
      inserted.insertions++;
      paired.substitutions += reference.data[i - 1] != hypothesis.data[j - 1];
      if (chl_total_errors(&inserted) <= chl_total_errors(&row[i])) row[i] = inserted;
      if (chl_total_errors(&paired) < chl_total_errors(&row[i])) row[i] = paired;
    }
  }
  return table[hypothesis.size % 2][reference.size];
}

static void check_word_errors(chl_span reference, chl_span hypothesis) {
  const chl_word_errors expected = plain_word_errors(reference, hypothesis);
  chl_word_errors errors;
  assert_ok(chl_count_word_errors(&errors, reference, hypothesis));
  assert_memory_equal(&errors, &expected, sizeof errors);
}

// The sentences of the words 0 and 1, numbered from 1: the bits below the highest.
static chl_span binary_sentence(int32_t *words, int32_t number) {
  size_t size = 0;
  for (; number > 1; number /= 2) words[size++] = number % 2;
  return (chl_span){words, size};
}

static void ties_in_short_sentences_go_as_in_the_whole_table(UNUSED_STATE) {
  enum { LONGEST = 7, END = 2 << LONGEST };
  int32_t words[2][LONGEST];
  for (int32_t a = 1; a < END; a++) {
    for (int32_t b = 1; b < END; b++) {
      check_word_errors(binary_sentence(words[0], a), binary_sentence(words[1], b));
    }
  }
}

// Two overlapping stretches of one text, so that the best alignment lies far from the diagonal.
static void long_sentences_get_the_errors_of_the_whole_table(UNUSED_STATE) {
  for (uint64_t seed = 0; seed < 300; seed++) {
    chl_random random = {seed};
    int32_t words[2][MAX_WORDS];
    const int32_t vocabulary = 2 + draw(&random, 9);
    for (size_t i = 0; i < MAX_WORDS; i++) {
      words[0][i] = draw(&random, vocabulary);
      words[1][i] = draw(&random, 5) == 0 ? draw(&random, vocabulary) : words[0][i];
    }
    chl_span sides[2];
    for (int side = 0; side < 2; side++) {
      const int32_t first = draw(&random, MAX_WORDS / 4);
      sides[side] = (chl_span){words[side] + first, (size_t)draw(&random, MAX_WORDS - first)};
    }
    if (seed % 2 == 0) sides[0].size = sides[1].size = CHL_MIN(sides[0].size, sides[1].size);
    check_word_errors(sides[0], sides[1]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(posteriors_are_sums_over_paths),
      cmocka_unit_test(the_oracle_is_the_nearest_path),
      cmocka_unit_test(mbr_bounds_the_risk_and_orders_times),
      cmocka_unit_test(bounds_and_blocks_leave_the_oracle_exact),
      cmocka_unit_test(confusion_networks_get_the_errors_of_the_whole_table),
      cmocka_unit_test(scattered_errors_are_foreseen_and_never_overcounted),
      cmocka_unit_test(a_band_gives_the_bins_of_the_whole_table),
      cmocka_unit_test(a_band_that_loses_the_hypothesis_says_so),
      cmocka_unit_test(errors_are_divided_by_kind),
      cmocka_unit_test(ties_in_short_sentences_go_as_in_the_whole_table),
      cmocka_unit_test(long_sentences_get_the_errors_of_the_whole_table),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
