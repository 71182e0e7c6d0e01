// Each allocation of each routine for real lattices fails in turn. The sanitizers find any leak.
#include "base/macros.h"
#include "fst/map.h"
#include "io/table.h"
#include "lat/align_lexicon.h"
#include "lat/align_phones.h"
#include "lat/align_words.h"
#include "lat/boost.h"
#include "lat/combine.h"
#include "lat/compose.h"
#include "lat/depth.h"
#include "lat/determinize_plan.h"
#include "lat/draw.h"
#include "lat/frame_costs.h"
#include "lat/lattice_io.h"
#include "lat/nbest.h"
#include "lat/oracle.h"
#include "lat/oracle_bound.h"
#include "lat/oracle_path.h"
#include "lat/posteriors.h"
#include "lat/score.h"
#include "support/check.h"
#include "support/graphs.h"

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
  CHL_TRY(chl_lattice_score(&errors, NULL, lattice, reference, &plan));
  plan.decode_mbr = true;
  return chl_lattice_score(&errors, NULL, lattice, reference, &plan);
}

static chl_status draw(chl_fst *lattice) {
  chl_output out = {0};
  return chl_output_close(
      &out, chl_lattice_draw(&out, lattice, "title", NULL, &(chl_draw_options){0.1F, 1, 5}));
}

static chl_status restore_frame_costs(chl_fst *lattice) {
  chl_fst_remove_costs(lattice);  // A word's cost is not that of its first frame.
  chl_frame_costs costs = {0};
  chl_status status = chl_frame_costs_collect(&costs, lattice);
  if (status == CHL_OK) status = chl_frame_costs_apply(lattice, &costs);
  chl_frame_costs_clear(&costs);
  return status;
}

static chl_status list_paths_of_a_cycle(chl_fst *lattice) {
  chl_arc *last = &lattice->arcs[chl_fst_num_arcs(lattice) - 1];
  *last = (chl_arc){.next = lattice->start, .weight.graph = 1e4F};
  chl_path_list nbest = {0};
  chl_status status = chl_lattice_nbest(&nbest, lattice, (chl_ranking){1, 0.1F, 0}, 3, true);
  if (status == CHL_OK) status = chl_lattice_random_paths(&nbest, lattice, 3, &(chl_random){1});
  chl_path_list_clear(&nbest);
  return status == CHL_OK ? find_oracle(lattice) : status;
}

static chl_status align_by_lexicon(chl_fst *lattice) {
  const chl_align_lexicon_options options = {.reorder = true};
  chl_alignment_lexicon lexicon = {0};
  CHL_TRY(chl_alignment_lexicon_read(&lexicon, "tests/data/lattices/align_lexicon.int", 0));
  chl_fst aligned = {0};
  const char *fault;
  const chl_status status = chl_lattice_align_by_lexicon(&aligned, &fault, &(bool){0}, lattice,
                                                         &model, &lexicon, &options);
  chl_fst_clear(&aligned);
  chl_alignment_lexicon_clear(&lexicon);
  return status;
}

static chl_status determinize_by_phones(chl_fst *lattice) {
  const chl_determinize_plan plan = {.search.beam = 10,
                                     .acoustic_scale = 0.1F,
                                     .distinction = CHL_DISTINCT_PHONES,
                                     .model = &model};
  return chl_lattice_determinize_by_plan(lattice, &(double){0}, &plan);
}

static chl_status determinize_with_retries(chl_fst *lattice) {
  const chl_determinize_options options = {.beam = 10, .retry_cutoff = 0.5F, .max_mem = 1};
  return chl_lattice_determinize(lattice, &(double){0}, &options);
}

static chl_status boost_and_combine(chl_fst *lattice) {
  int32_t silence[1000];
  for (size_t i = 0; i < CHL_COUNT(silence); i++) silence[i] = 1;
  chl_depth depth;
  CHL_TRY(chl_lattice_depth(&depth, lattice));
  CHL_TRY(chl_lattice_boost(lattice, (chl_span){silence, (size_t)depth.num_frames},
                            &(chl_boosting){.model = &model, .factor = 1}));
  CHL_TRY(chl_lattice_normalize(lattice, 0.5));
  return chl_lattice_unite(lattice, (const chl_fst[]){*lattice, *lattice}, 2);
}

static chl_status compose_with_any_word(chl_fst *lattice) {
  const chl_fst loop = {.num_states = 1,
                        .arc_begin = (size_t[]){0, 1},
                        .arcs = &(chl_arc){.ilabel = 99, .olabel = 99},
                        .final = &CHL_WEIGHT_ONE};
  chl_matcher matcher;
  CHL_TRY(chl_matcher_init(&matcher, &loop, CHL_NO_BACKOFF));
  return chl_lattice_compose(lattice, &matcher, 99);
}

static chl_status bound_oracle(chl_fst *lattice) {
  return chl_bound_oracle_errors((int32_t[4]){0}, lattice, reference);
}

static void read_sample(chl_fst *lattice) {
  chl_reader *reader;
  const char *key;
  assert_ok(chl_read_file(&model, &chl_transition_model_codec, "data/sample/0.trans_mdl", 0));
  assert_ok(chl_reader_open(&reader, "ark:data/sample/lat.ark", &chl_lattice_codec, 0));
  assert_ok(chl_reader_close(reader, chl_reader_next(&key, lattice, reader)));
}

static void every_failed_allocation_is_reported(UNUSED_STATE) {
  static graph_operation *const routines[] = {align_words,
                                              align_phones,
                                              find_posteriors,
                                              find_depth,
                                              find_oracle,
                                              score_both_ways,
                                              draw,
                                              restore_frame_costs,
                                              list_paths_of_a_cycle,
                                              align_by_lexicon,
                                              determinize_by_phones,
                                              determinize_with_retries,
                                              boost_and_combine,
                                              compose_with_any_word,
                                              bound_oracle};
  chl_fst sample = {0};
  read_sample(&sample);
  for (size_t i = 0; i < CHL_COUNT(routines); i++) {
    assert_survives_failed_allocations(routines[i], &sample);
  }
  chl_fst_clear(&sample);
  chl_transition_model_clear(&model);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_failed_allocation_is_reported)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
