// The discriminative objectives, against sums over every path and finite differences.
#include <math.h>

#include "base/macros.h"
#include "base/random.h"
#include "chainlat/discriminative.h"
#include "disc/merge.h"
#include "fst/builder.h"
#include "hmm/transition_model.h"
#include "support/check.h"
#include "support/files.h"

enum { SEQUENCES = 3, FRAMES = 4, WIDTH = 2, PDFS = 72, MAX_USED = 256, LAST_SILENCE = 5 };

static const int32_t silences[LAST_SILENCE] = {5, 4, 3, 2, 1};
static chl_transition_model model;
static chl_disc_supervision members[SEQUENCES], merged;
static float outputs[SEQUENCES][FRAMES][PDFS], log_priors[PDFS];
static chl_random generator = {1};

static float uniform(void) { return (float)chl_random_uniform(&generator); }

// Few enough that arcs often share a pdf or a phone with the reference.
static int32_t random_id(void) {
  static const int32_t ids[] = {1, 2, 3, 11, 12, 13, 15, 200, 354};
  return ids[chl_random_below(&generator, CHL_COUNT(ids))];
}

static void add_arc(chl_builder *builder, int32_t from, int32_t to, int32_t label) {
  chl_builder_add_arc(builder, from, (chl_arc){label, 0, to, {3 * uniform(), 9 * uniform(), 0}});
}

// Layers of WIDTH states, joined within by epsilons, with several final states and a dead end.
static void make_member(chl_disc_supervision *out) {
  *out = (chl_disc_supervision){.weight = 0.5F, .num_sequences = 1, .frames_per_sequence = FRAMES};
  chl_builder builder = {.kind = CHL_FST_LATTICE};
  const int32_t dead_end = (FRAMES + 1) * WIDTH;
  chl_builder_ensure_states(&builder, dead_end + 1);
  add_arc(&builder, 0, dead_end, random_id());
  for (int32_t s = 0; s < dead_end; s++) {
    const int32_t next_layer = (s / WIDTH + 1) * WIDTH;
    if (s + 1 < next_layer) add_arc(&builder, s, s + 1, CHL_EPSILON);
    if (next_layer == dead_end) chl_builder_set_final(&builder, s, (chl_weight){uniform(), 7, 0});
    for (int i = 0; next_layer < dead_end && i < WIDTH; i++) {
      add_arc(&builder, s, next_layer + i, random_id());
    }
  }
  assert_ok(chl_builder_finish(&out->lattice, &builder));
  for (int t = 0; t < FRAMES; t++) assert_ok(chl_vec_push(&out->alignment, random_id()));
}

static int set_up(UNUSED_STATE) {
  assert_ok(chl_read_file(&model, &chl_transition_model_codec, "data/sample/0.trans_mdl", 0));
  assert_int_equal(model.num_pdfs, PDFS);
  const chl_disc_supervision *pointers[SEQUENCES];
  for (int n = 0; n < SEQUENCES; n++) {
    make_member(&members[n]);
    pointers[n] = &members[n];
    for (int i = 0; i < FRAMES * PDFS; i++) outputs[n][i / PDFS][i % PDFS] = -8 * uniform();
  }
  for (int pdf = 0; pdf < PDFS; pdf++) log_priors[pdf] = -4 * uniform();
  assert_ok(chl_merge_disc_supervisions(&merged, NULL, pointers, SEQUENCES));
  return 0;
}

static int tear_down(UNUSED_STATE) {
  for (int n = 0; n < SEQUENCES; n++) chl_disc_supervision_clear(&members[n]);
  chl_disc_supervision_clear(&merged);
  chl_transition_model_clear(&model);
  return 0;
}

// Variants 0 to 5: each criterion, without and with its option.
static chl_disc_config make_config(int variant) {
  return (chl_disc_config){.size = sizeof(chl_disc_config),
                           .criterion = variant / 2,
                           .acoustic_scale = 0.3F,
                           .boost = variant % 2 == 1 ? 0.4F : 0,
                           .one_silence_class = variant % 2 == 1,
                           .silence_phones = silences,
                           .num_silence_phones = LAST_SILENCE,
                           .log_priors = log_priors,
                           .num_log_priors = PDFS};
}

typedef struct {
  const chl_disc_config *config;
  int sequence;
  double total, accuracy;  // Sums over paths of p, and of p times the right frames.
} enumeration;

static double log_likelihood(const enumeration *e, int t, int32_t id) {
  const int32_t pdf = chl_transition_of(&model, id)->pdf;
  return e->config->acoustic_scale * ((double)outputs[e->sequence][t][pdf] - log_priors[pdf]);
}

static void add_path(enumeration *e, const int32_t *ids, double cost) {
  double log_p = -cost, right = 0;
  for (int t = 0; t < FRAMES; t++) {
    const chl_transition *ours = chl_transition_of(&model, ids[t]);
    const chl_transition *truth = chl_transition_of(&model, members[e->sequence].alignment.data[t]);
    const bool silent = ours->phone <= LAST_SILENCE;
    log_p += log_likelihood(e, t, ids[t]);
    if (e->config->criterion == CHL_CRITERION_MMI && !silent && ours->phone != truth->phone) {
      log_p += e->config->boost;
    }
    if (silent) {
      right += e->config->one_silence_class && truth->phone <= LAST_SILENCE;
    } else {
      right += e->config->criterion == CHL_CRITERION_SMBR ? ours->pdf == truth->pdf
                                                          : ours->phone == truth->phone;
    }
  }
  e->total += exp(log_p);
  e->accuracy += exp(log_p) * right;
}

static void walk(enumeration *e, int32_t *ids, int t, int32_t state, double cost) {
  const chl_fst *lattice = &members[e->sequence].lattice;
  if (chl_fst_is_final(lattice, state)) add_path(e, ids, cost + lattice->final[state].graph);
  for (chl_arc *arc = chl_arcs_begin(lattice, state); arc != chl_arcs_end(lattice, state); arc++) {
    if (arc->ilabel != CHL_EPSILON) ids[t] = arc->ilabel;
    walk(e, ids, t + (arc->ilabel != CHL_EPSILON), arc->next, cost + arc->weight.graph);
  }
}

static double plain_objective(const chl_disc_config *config, int sequence) {
  enumeration e = {config, sequence, 0, 0};
  walk(&e, (int32_t[FRAMES]){0}, 0, 0, 0);
  if (config->criterion != CHL_CRITERION_MMI) return merged.weight * e.accuracy / e.total;
  double numerator = 0;
  for (int t = 0; t < FRAMES; t++) {
    numerator += log_likelihood(&e, t, members[sequence].alignment.data[t]);
  }
  return merged.weight * (numerator - log(e.total));
}

typedef struct {
  size_t count;
  chl_score_index used[MAX_USED];
  float gradient[MAX_USED];
  chl_disc_result results[SEQUENCES];
} answer;

static float *output_at(chl_score_index index) {
  return &outputs[index.sequence][index.frame][index.pdf];
}

static chl_status solve(answer *out, const chl_disc_config *config) {
  chl_disc_loss *loss;
  CHL_TRY(chl_disc_loss_new(&loss, &model, config));
  const chl_score_index *used;
  float scores[MAX_USED];
  chl_status status = chl_disc_loss_prepare(&used, &out->count, loss, &merged);
  for (size_t i = 0; i < out->count; i++) scores[i] = *output_at(out->used[i] = used[i]);
  if (status == CHL_OK) status = chl_disc_loss_compute(out->results, out->gradient, loss, scores);
  chl_disc_loss_free(loss);
  return status;
}

static void objectives_equal_sums_over_paths(UNUSED_STATE) {
  for (int variant = 0; variant < 6; variant++) {
    const chl_disc_config config = make_config(variant);
    answer got = {0};
    assert_ok(solve(&got, &config));
    for (int n = 0; n < SEQUENCES; n++) {
      assert_near(got.results[n].objective, plain_objective(&config, n), 1e-6);
      assert_near(got.results[n].weight, 0.5 * FRAMES, 0);
    }
  }
}

static void gradients_equal_finite_differences(UNUSED_STATE) {
  for (int variant = 0; variant < 6; variant++) {
    const chl_disc_config config = make_config(variant);
    answer got = {0};
    assert_ok(solve(&got, &config));
    double largest = 0;
    for (size_t i = 0; i < got.count; i++) {
      float *y = output_at(got.used[i]);
      const float centre = *y, high = centre + 0.01F, low = centre - 0.01F;
      *y = high;
      const double above = plain_objective(&config, got.used[i].sequence);
      *y = low;
      const double below = plain_objective(&config, got.used[i].sequence);
      *y = centre;
      assert_near(got.gradient[i], (above - below) / (high - low), 1e-6);
      largest = fmax(largest, fabsf(got.gradient[i]));
    }
    assert_true(largest > 0.01);
  }
}

static void threads_change_no_bit(UNUSED_STATE) {
  chl_disc_config config = make_config(2);
  answer one = {0}, three = {0};
  assert_ok(solve(&one, &config));
  config.num_threads = 3;
  assert_ok(solve(&three, &config));
  assert_memory_equal(one.used, three.used, sizeof one.used);
  assert_memory_equal(one.gradient, three.gradient, sizeof one.gradient);
}

static void a_nan_costs_only_its_sequence(UNUSED_STATE) {
  const chl_disc_config config = make_config(0);
  answer good = {0}, bad = {0};
  assert_ok(solve(&good, &config));
  float *y = output_at(good.used[0]);
  const float before = *y;
  *y = NAN;
  assert_ok(solve(&bad, &config));
  assert_int_equal(bad.results[0].status, CHL_SEQUENCE_NOT_FINITE);
  assert_near(bad.results[0].objective, -10 * 0.5 * FRAMES, 0);
  for (size_t i = 0; i < good.count; i++) {
    assert_near(bad.gradient[i], good.used[i].sequence == 0 ? 0 : good.gradient[i], 0);
  }
  *y = -INFINITY;  // It is floored, so the objective does not depend on it.
  assert_ok(solve(&bad, &config));
  assert_true(bad.results[0].status == CHL_SEQUENCE_OK && bad.gradient[0] == 0);
  *y = before;
}

static void a_score_that_swamps_the_others_costs_only_its_sequence(UNUSED_STATE) {
  const chl_disc_config config = make_config(2);
  answer good = {0}, bad = {0};
  assert_ok(solve(&good, &config));
  float *y = output_at(good.used[0]);
  const float before = *y;
  *y = 3e38F;
  assert_ok(solve(&bad, &config));
  *y = before;
  assert_int_equal(bad.results[0].status, CHL_SEQUENCE_NO_PATH);
  for (size_t i = 0; i < good.count; i++) {
    assert_near(bad.gradient[i], good.used[i].sequence == 0 ? 0 : good.gradient[i], 0);
  }
}

static void misfits_are_refused(UNUSED_STATE) {
  chl_disc_config config = make_config(2);
  answer got = {0};
  int32_t *id = &merged.alignment.data[FRAMES];
  const int32_t before = *id;
  *id = 355;
  assert_fails(solve(&got, &config), CHL_INVALID,
               "sequence 1: the model (data/sample/0.trans_mdl) has no transition-id 355");
  *id = before;
  CHL_SWAP(merged.num_sequences, merged.frames_per_sequence);
  assert_fails(solve(&got, &config), CHL_INVALID, "does not come apart between sequences 0 and 1");
  CHL_SWAP(merged.num_sequences, merged.frames_per_sequence);
  config.num_log_priors--;
  assert_fails(solve(&got, &config), CHL_INVALID,
               "71 log priors, but the model (data/sample/0.trans_mdl) has 72 pdfs");
}

static chl_status solve_mmi(void) {
  const chl_disc_config config = make_config(1);
  return solve(&(answer){0}, &config);
}

static void any_allocation_may_fail(UNUSED_STATE) { fail_each_allocation(solve_mmi); }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(objectives_equal_sums_over_paths),
      cmocka_unit_test(gradients_equal_finite_differences),
      cmocka_unit_test(threads_change_no_bit),
      cmocka_unit_test(a_nan_costs_only_its_sequence),
      cmocka_unit_test(a_score_that_swamps_the_others_costs_only_its_sequence),
      cmocka_unit_test(misfits_are_refused),
      cmocka_unit_test(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
