// Each allocation of each timing and scoring routine fails in turn. The sanitizers find any leak.
#include "base/macros.h"
#include "io/table.h"
#include "lat/align_phones.h"
#include "lat/align_words.h"
#include "lat/depth.h"
#include "lat/draw.h"
#include "lat/lattice_io.h"
#include "lat/oracle.h"
#include "lat/oracle_path.h"
#include "lat/posteriors.h"
#include "lat/score.h"
#include "support/check.h"

static chl_transition_model model;
static const chl_span reference = {(const int32_t[]){2, 3, 4}, 3};

static chl_status align_words(chl_fst *lattice) {
  const chl_align_words_options options = {.reorder = true, .test = true};
  chl_word_boundaries boundaries = {0};
  const char *fault;
  CHL_TRY(chl_word_boundaries_read(&boundaries, "data/sample/word_boundary.int", 0));
  const chl_status status = chl_lattice_align_words(&fault, lattice, &model, &boundaries, &options);
  chl_word_boundaries_clear(&boundaries);
  return status;
}

static chl_status align_phones(chl_fst *lattice) {
  const char *fault;
  return chl_lattice_align_phones(&fault, lattice, &model,
                                  &(chl_align_phones_options){true, true, false});
}

static chl_status find_posteriors(chl_fst *lattice) {
  chl_posteriors posteriors = {0};
  const chl_status status = chl_lattice_posteriors(&posteriors, lattice);
  chl_posteriors_clear(&posteriors);
  return status;
}

static chl_status find_depth(chl_fst *lattice) {
  return chl_lattice_depth(&(chl_depth){0}, lattice);
}

static chl_status find_oracle(chl_fst *lattice) {
  const chl_intern none = {0};
  chl_oracle oracle = {0};
  chl_fst path = {0};
  chl_status status = chl_lattice_oracle(&oracle, lattice, reference, &none, 10);
  const chl_span words = chl_span_of(&oracle.words);
  if (status == CHL_OK) status = chl_lattice_path_of_words(&path, lattice, words, &none);
  chl_oracle_clear(&oracle);
  chl_fst_clear(&path);
  return status;
}

static chl_status score_both_ways(chl_fst *lattice) {
  chl_score_setting setting = {10, 0.5F};
  chl_score_plan plan = {.settings = {&setting, 1, 1}, .beam = 6};
  chl_word_errors errors;
  CHL_TRY(chl_lattice_score(&errors, lattice, reference, &plan));
  plan.decode_mbr = true;
  return chl_lattice_score(&errors, lattice, reference, &plan);
}

static chl_status draw(chl_fst *lattice) {
  chl_output out = {0};
  return chl_output_close(
      &out, chl_lattice_draw(&out, lattice, "title", NULL, &(chl_draw_options){0.1F, 1, 5}));
}

static void read_sample(chl_fst *lattice) {
  chl_reader *reader;
  const char *key;
  assert_ok(chl_read_file(&model, &chl_transition_model_codec, "data/sample/0.trans_mdl", 0));
  assert_ok(chl_reader_open(&reader, "ark:data/sample/lat.ark", &chl_lattice_codec, 0));
  assert_ok(chl_reader_close(reader, chl_reader_next(&key, lattice, reader)));
}

static void every_failed_allocation_is_reported(UNUSED_STATE) {
  static chl_status (*const routines[])(chl_fst *) = {
      align_words, align_phones, find_posteriors, find_depth, find_oracle, score_both_ways, draw};
  chl_fst sample = {0}, lattice = {0};
  read_sample(&sample);
  for (size_t i = 0; i < CHL_COUNT(routines); i++) {
    bool has_failed = true;
    for (long n = 1; has_failed; n++) {
      assert_ok(chl_fst_copy(&lattice, &sample));
      chl_alloc_fail_at(n);
      const chl_status status = routines[i](&lattice);
      has_failed = chl_alloc_fail_at(0) == 0;
      assert_int_equal(status, has_failed ? CHL_NOMEM : CHL_OK);
    }
  }
  chl_fst_clear(&sample);
  chl_fst_clear(&lattice);
  chl_transition_model_clear(&model);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_failed_allocation_is_reported)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
