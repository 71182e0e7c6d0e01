// The search with no graph, against every sequence of units and every way to read it as words.
#include <stdio.h>

#include "base/macros.h"
#include "chainlat/units.h"
#include "support/check.h"
#include "support/decoding.h"
#include "support/files.h"
#include "support/models.h"
#include "support/small_language.h"

enum { MAX_FRAMES = 6 };

typedef struct {
  chl_units units;
  chl_decoder decoder;
  listed_model model;  // Of order 0 for none.
  chl_search_options options;
  bool boosts;
  chl_matrix outputs;

  text_costs table;
  int32_t sequence[MAX_FRAMES], length;  // Units, with no blanks.
  int32_t words[MAX_FRAMES + 2];         // After <s>.
} problem;

static double boost_of(const char *text) {
  char padded[64], phrase[64];
  snprintf(padded, sizeof padded, " %s ", text);
  double bonus = 0;
  for (size_t i = 0; i < CHL_COUNT(PHRASES); i++) {
    snprintf(phrase, sizeof phrase, " %s ", PHRASES[i]);
    for (const char *at = padded; (at = strstr(at, phrase)) != NULL; at++) bonus += WEIGHTS[i];
  }
  return bonus;
}

static void note_words(problem *p, int32_t count, double cost) {
  char text[64] = "";
  p->words[count + 1] = LISTED_END;
  for (int32_t i = 1; i <= count + 1; i++) {
    if (p->model.order > 0) cost += p->options.lm_weight * listed_cost(&p->model, p->words, i + 1);
    if (i > count) break;
    snprintf(text + strlen(text), sizeof text - strlen(text), i > 1 ? " %s" : "%s",
             WORDS[p->words[i] - LISTED_FIRST_WORD]);
    cost -= p->options.word_bonus;
  }
  note_text(&p->table, text, cost - (p->boosts ? boost_of(text) : 0), false);
}

static void read_as_spelling(problem *p, double cost) {
  char spelled[64] = "", text[64] = "", *rest;
  for (int32_t i = 0; i < p->length; i++) {
    const int32_t unit = p->sequence[i];
    const bool is_separator = unit == p->units.separator;
    snprintf(spelled + strlen(spelled), sizeof spelled - strlen(spelled), "%s%s",
             is_separator || p->units.info.data[unit].begins_word ? " " : "",
             is_separator ? "" : chl_unit_text(&p->units, unit));
  }
  int32_t count = 0;
  for (char *word = strtok_r(spelled, " ", &rest); word != NULL;
       word = strtok_r(NULL, " ", &rest)) {
    int32_t id = 0;
    while (id < NUM_WORDS && strcmp(WORDS[id], word) != 0) id++;
    if (id == NUM_WORDS && p->model.order > 0) return;
    p->words[++count] = LISTED_FIRST_WORD + id;
    snprintf(text + strlen(text), sizeof text - strlen(text), count > 1 ? " %s" : "%s", word);
  }
  if (p->model.order > 0) {
    note_words(p, count, cost);
  } else {
    cost -= (double)count * p->options.word_bonus + (p->boosts ? boost_of(text) : 0);
    note_text(&p->table, text, cost, !p->options.viterbi);
  }
}

// Reads the units from `at` as an optional silence, and then a word or the end.
static void read_as_phones(problem *p, int32_t at, int32_t count, double cost) {
  const chl_units *units = &p->units;
  const double weight = p->options.lm_weight;
  for (int pauses = 0; pauses < 2; pauses++) {
    if (pauses && (at == p->length || p->sequence[at++] != units->silence)) return;
    const double chance =
        count == 0 || at == p->length ? units->edge_silence : units->inner_silence;
    const double paused = cost - weight * log(pauses ? chance : 1 - chance);
    if (at == p->length) note_words(p, count, paused);
    for (size_t i = 0; i < CHL_COUNT(PRONUNCIATIONS); i++) {
      int32_t end = at;
      const char *phone = PRONUNCIATIONS[i].phones;
      while (*phone && end < p->length && *chl_unit_name(units, p->sequence[end]) == *phone) {
        phone++, end++;
      }
      if (*phone != '\0') continue;
      p->words[count + 1] = LISTED_FIRST_WORD + PRONUNCIATIONS[i].word;
      read_as_phones(p, end, count + 1, paused - weight * logf(PRONUNCIATIONS[i].probability));
    }
  }
}

// `held` is the last frame's unit, and `later` the column that repeats it.
static void enumerate(problem *p, int32_t frame, int32_t held, int32_t later, double cost) {
  const chl_units *units = &p->units;
  if (frame == p->outputs.rows) {
    if (units->spells) read_as_spelling(p, cost);
    if (!units->spells) read_as_phones(p, 0, 0, cost);
    return;
  }
  const float *scores = chl_matrix_row(&p->outputs, frame);
  const bool is_ctc = units->topology == CHL_UNITS_CTC;
  if (held != CHL_NO_UNIT) enumerate(p, frame + 1, held, later, cost - scores[later]);
  for (int32_t unit = 0; unit < chl_units_count(units); unit++) {
    if (is_ctc && unit == held) continue;
    const chl_column_pair columns =
        is_ctc ? (chl_column_pair){unit, unit} : chl_chain_columns(units, held, unit);
    if (unit != units->blank) p->sequence[p->length++] = unit;
    enumerate(p, frame + 1, unit, columns.later, cost - scores[columns.first]);
    p->length -= unit != units->blank;
  }
}

// Either of two silences in a row could be the word that is pronounced so, at the same cost.
static bool has_two_silences_in_a_row(const chl_search *search, const chl_units *units) {
  const int32_t *inputs = search->alignment.data;
  for (size_t t = 1; units->silence != CHL_NO_UNIT && t < search->alignment.size; t++) {
    const int32_t again = chl_chain_columns(units, units->silence, units->silence).first + 1;
    if (search->decoder->is_silent.data[inputs[t - 1]] && inputs[t] == again) return true;
  }
  return false;
}

// The lattice's best path must be the hypothesis, word for word and frame for frame.
static void assert_lattice_is_aligned(chl_search *search, const chl_hypothesis *best) {
  chl_fst lattice = {0}, path = {0};
  assert_ok(chl_search_lattice(&lattice, search));
  assert_ok(chl_fst_best_path(&path, &lattice));
  size_t word = 0;
  int64_t frame = 0;
  for (size_t i = 0; i < chl_fst_num_arcs(&path); i++) {
    const chl_span frames = chl_strings_get(&path.strings, path.arcs[i].weight.string);
    for (size_t j = 0; j < frames.size; j++) {
      assert_int_equal(frames.data[j], search->alignment.data[(size_t)frame + j]);
    }
    if (path.arcs[i].olabel != 0) {
      assert_int_equal(path.arcs[i].olabel, best->words[word].id);
      assert_int_equal(frame, best->words[word].begin);
      assert_int_equal(frame + (int64_t)frames.size, best->words[word++].end);
    }
    frame += (int64_t)frames.size;
  }
  assert_true(word == best->num_words && frame == best->num_frames);
  chl_fst_clear(&lattice);
  chl_fst_clear(&path);
}

static void compare_with_enumeration(unit_kind kind, bool has_lm, bool sums) {
  chl_random random = chl_random_stream(kind, has_lm);
  const int32_t max_frames = kind == CTC_PIECES ? 4 : kind >= MONOPHONES ? 5 : MAX_FRAMES;
  for (int trial = 0; trial < 40; trial++) {
    problem p = {.boosts = trial % 3 == 0};
    make_units(&p.units, kind);
    if (has_lm) p.model = random_model(&p.decoder.lm, &random, WORDS, NUM_WORDS, 1 + trial % 4);
    assert_ok(chl_decoder_set_units(&p.decoder, &p.units));
    p.options = wide_options(&p.decoder);
    p.options.unknown_cost = INFINITY;
    p.options.viterbi = !sums;
    p.options.lm_weight = (float)(0.2 + chl_random_uniform(&random));
    p.options.word_bonus = (float)(3 * chl_random_uniform(&random) - 1);
    p.outputs = random_outputs(&random, max_frames - trial % 2, p.units.num_columns, 1.5);
    enumerate(&p, 0, CHL_NO_UNIT, 0, 0);

    chl_boost *boost = NULL;
    chl_search *search;
    if (p.boosts)
      assert_ok(chl_boost_new(&boost, &p.decoder, PHRASES, WEIGHTS, CHL_COUNT(PHRASES)));
    assert_ok(chl_search_new(&search, &p.decoder));
    for (int run = 0; run < 4; run++) {
      p.options.lattice_beam = run % 2 == 0 ? 0 : 4;
      const chl_hypothesis best =
          run_search(search, &p.options, boost, &p.outputs, run < 2 ? 9 : 1);
      assert_results_match(search, &p.table);
      // With no LM, homophones tie.
      if (run == 1 && (has_lm || p.units.spells) && !has_two_silences_in_a_row(search, &p.units)) {
        assert_lattice_is_aligned(search, &best);
      }
    }
    chl_search_free(search);
    chl_boost_free(boost);
    chl_decoder_clear(&p.decoder);
    chl_units_clear(&p.units);
    chl_vec_clear(&p.model.ngrams);
    chl_matrix_clear(&p.outputs);
    clear_text_costs(&p.table);
  }
}

static void a_wide_beam_finds_the_best_alignments(UNUSED_STATE) {
  for (unit_kind kind = CTC_LETTERS; kind <= BIPHONES; kind++) {
    compare_with_enumeration(kind, true, false);
    compare_with_enumeration(kind, false, false);
  }
}

static void with_no_lm_it_is_a_prefix_search(UNUSED_STATE) {
  compare_with_enumeration(CTC_LETTERS, false, true);
  compare_with_enumeration(CTC_PIECES, false, true);
}

// A silence in which two words stay tied must not make the trellis grow.
static void a_stream_of_an_hour_has_flat_memory_and_exact_scores(UNUSED_STATE) {
  enum { FRAMES = 180000 };
  static const float tie[] = {-0.6931472F, -30, -0.6931472F, -30};
  static const float blank[] = {-4.6051702F, -30, -30, -0.01005034F};
  chl_units units = {0};
  chl_decoder *decoder;
  chl_search *search;
  make_units(&units, CTC_LETTERS);
  assert_ok(chl_decoder_new(&decoder, &units, NULL, 0));
  assert_ok(chl_search_new(&search, decoder));
  chl_search_options options = chl_default_search_options(decoder);
  options.token_beam = 3;
  options.viterbi = true;
  assert_ok(chl_search_start(search, &options, NULL));
  assert_ok(chl_search_feed(search, tie, 1, 4, 4));
  assert_ok(chl_search_feed(search, blank, FRAMES, 4, 0));
  assert_true(search->trellis.links.size < 150000);
  assert_ok(chl_search_finish(search));
  chl_hypothesis best = {.size = sizeof best};
  assert_ok(chl_search_best(&best, search));
  assert_near(best.acoustic_cost, -tie[0] - FRAMES * (double)blank[3], 1e-6);
  assert_true(best.num_words == 1 && best.num_silent_frames == FRAMES);
  chl_search_free(search);
  chl_decoder_free(decoder);
  chl_units_clear(&units);
}

static chl_status use_everything(chl_decoder **decoder, chl_boost **boost, chl_search **search,
                                 chl_fst *lattice, chl_units *units) {
  static const float outputs[] = {-1, -2, -1, -2, -2, -1, -1, -2, -1, -1, -2, -2};
  static const char *const phrases[] = {"A B", "BA"};
  CHL_TRY(chl_units_set_tokens(units, LETTERS, CHL_COUNT(LETTERS), NULL));
  CHL_TRY(chl_decoder_new(decoder, units, "lm.arpa", 0));
  CHL_TRY(chl_boost_new(boost, *decoder, phrases, NULL, 2));
  CHL_TRY(chl_search_new(search, *decoder));
  chl_search_options options = wide_options(*decoder);
  options.lattice_beam = 20;
  chl_hypothesis best = {.size = sizeof best};
  CHL_TRY(chl_search_start(*search, &options, *boost));
  CHL_TRY(chl_search_feed(*search, outputs, 3, 4, 4));
  CHL_TRY(chl_search_best(&best, *search));
  CHL_TRY(chl_search_finish(*search));
  CHL_TRY(chl_search_find_confidences(*search));
  CHL_TRY(chl_search_next_best(&best.text, &best.graph_cost, &best.acoustic_cost, *search));
  return chl_search_lattice(lattice, *search);
}

static chl_status use_everything_and_free_it(void) {
  chl_units units = {0};
  chl_fst lattice = {0};
  chl_decoder *decoder = NULL;
  chl_boost *boost = NULL;
  chl_search *search = NULL;
  const chl_status status = use_everything(&decoder, &boost, &search, &lattice, &units);
  chl_fst_clear(&lattice);
  chl_search_free(search);
  chl_boost_free(boost);
  chl_decoder_free(decoder);
  chl_units_clear(&units);
  return status;
}

static void searching_survives_failed_allocations(UNUSED_STATE) {
  put_text("lm.arpa", "\\data\\\nngram 1=2\n\\1-grams:\n-1 A\n-1 B\n\\end\\\n");
  fail_each_allocation(use_everything_and_free_it);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_wide_beam_finds_the_best_alignments),
      cmocka_unit_test(with_no_lm_it_is_a_prefix_search),
      cmocka_unit_test(a_stream_of_an_hour_has_flat_memory_and_exact_scores),
      cmocka_unit_test(searching_survives_failed_allocations),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
