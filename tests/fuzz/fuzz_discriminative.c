// A discriminative supervision, and each criterion on it. Run it from the root of the checkout.
#include <math.h>

#include "base/random.h"
#include "chainlat/discriminative.h"
#include "disc/supervision.h"
#include "hmm/transition_model.h"
#include "io/token.h"
#include "table_checks.h"

enum { MAX_STATES = 500 };

// Unless a sequence fails, the numbers are usable, and an accuracy is at most its frames.
static void check_objective(chl_disc_loss *loss, const chl_disc_supervision *supervision,
                            size_t count, bool is_accuracy) {
  chl_arena arena = {0};
  float *scores = chl_arena_array(&arena, float, count);
  float *gradient = chl_arena_array(&arena, float, count);
  chl_disc_result *results =
      chl_arena_array(&arena, chl_disc_result, (size_t)supervision->num_sequences);
  fuzz_expect(arena.status == CHL_OK);
  chl_random random = {count};
  for (size_t i = 0; i < count; i++) scores[i] = (float)(20 * chl_random_normal(&random));
  fuzz_expect(chl_disc_loss_compute(results, gradient, loss, scores) == CHL_OK);
  for (size_t i = 0; i < count; i++) fuzz_expect(!isnan(gradient[i]));
  for (const chl_disc_result *r = results; r < results + supervision->num_sequences; r++) {
    fuzz_expect(isfinite(r->objective));
    if (!is_accuracy || r->status != CHL_SEQUENCE_OK) continue;
    fuzz_expect(fabs(r->objective) <= 1.01 * fabs(r->weight));
  }
  chl_arena_clear(&arena);
}

static void score(const chl_disc_supervision *supervision, int32_t criterion, size_t choice) {
  static chl_transition_model model;
  if (model.num_pdfs == 0) {
    fuzz_expect(chl_read_file(&model, &chl_transition_model_codec, "data/sample/0.trans_mdl", 0) ==
                CHL_OK);
  }
  const chl_disc_config config = {.size = sizeof config,
                                  .criterion = criterion,
                                  .acoustic_scale = 0.1F,
                                  .boost = choice & 1 ? 0.5F : 0,
                                  .drop_frames = choice & 2,
                                  .one_silence_class = choice & 4,
                                  .silence_phones = (const int32_t[]){1},
                                  .num_silence_phones = choice / 8 % 2};
  chl_disc_loss *loss;
  fuzz_expect(chl_disc_loss_new(&loss, &model, &config) == CHL_OK);
  const chl_score_index *used;
  size_t count;
  if (chl_disc_loss_prepare(&used, &count, loss, supervision) == CHL_OK) {
    for (const chl_score_index *at = used; at < used + count; at++) {
      fuzz_expect(at->sequence >= 0 && at->sequence < supervision->num_sequences);
      fuzz_expect(at->frame >= 0 && at->frame < supervision->frames_per_sequence);
      fuzz_expect(at->pdf >= 0 && at->pdf < model.num_pdfs);
    }
    check_objective(loss, supervision, count, criterion != CHL_CRITERION_MMI);
  }
  chl_disc_loss_free(loss);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  chl_input in;
  chl_input_open_memory(&in, data, size);
  chl_disc_supervision supervision = {0};
  if (chl_read_header(&in) == CHL_OK && chl_read_disc_supervision(&supervision, &in) == CHL_OK &&
      supervision.lattice.num_states <= MAX_STATES) {
    score(&supervision, (int32_t)(size % 3), size / 3);
  }
  chl_disc_supervision_clear(&supervision);
  return 0;
}
