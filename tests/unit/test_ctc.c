// The CTC loss on the host: the reference against enumeration, and each instruction set against it.
#include <math.h>
#include <stdlib.h>

#include "base/simd/isa.h"
#include "support/check.h"
#include "support/ctc_case.h"

enum { FRAMES = 6, CLASSES = 3, BLANK = 1, PATHS = 729 };

// The path's probability if it spells the target, and otherwise zero.
static double probability_of(const ctc_case *self, const int32_t *path) {
  double log_prob = 0;
  int64_t spelt = 0;
  for (int32_t t = 0; t < FRAMES; t++) {
    log_prob += ctc_log_prob(self, t, 0, path[t]);
    if (path[t] == BLANK || (t > 0 && path[t] == path[t - 1])) continue;
    if (spelt == self->target_lengths[0] || self->targets[spelt++] != path[t]) return 0;
  }
  return spelt == self->target_lengths[0] ? exp(log_prob) : 0;
}

static void the_reference_sums_over_all_paths(UNUSED_STATE) {
  for (int32_t labels = 0; labels <= 3; labels++) {
    ctc_case self =
        make_ctc_case((ctc_shape){FRAMES, 1, CLASSES, labels, BLANK, CHL_FLOAT64, 1, false});
    double total = 0, through[FRAMES][CLASSES] = {{0}};
    for (int32_t number = 0; number < PATHS; number++) {
      int32_t path[FRAMES];
      for (int32_t t = 0, rest = number; t < FRAMES; t++, rest /= CLASSES) path[t] = rest % CLASSES;
      const double probability = probability_of(&self, path);
      total += probability;
      for (int32_t t = 0; t < FRAMES; t++) through[t][path[t]] += probability;
    }
    const ctc_result result = run_ctc_case(&self, CHL_BACKEND_REFERENCE, 1);
    assert_near(result.losses[0], -log(total), 1e-12);
    for (int32_t i = 0; i < FRAMES * CLASSES; i++) {
      const int32_t t = i / CLASSES, c = i % CLASSES;
      assert_near(result.gradient[i], exp(ctc_log_prob(&self, t, 0, c)) - through[t][c] / total,
                  1e-12);
    }
    chl_arena_clear(&self.arena);
  }
}

// tests/python/test_torch_ctc.py has the mistakes that Python can make too.
static void misuse_is_refused(UNUSED_STATE) {
  chl_loss_config config = {.size = sizeof config};
  chl_ctc *ctc;
  assert_fails(chl_ctc_new(&ctc, &config), CHL_INVALID, "needs the CPU, CUDA or reference");
  config.backend = CHL_BACKEND_CPU;
  assert_ok(chl_ctc_new(&ctc, &config));
  ctc_case self = make_ctc_case((ctc_shape){20, 1, 4, 3, 0, CHL_FLOAT32, 1, false});
  chl_ctc_call *call = &self.call;
  assert_fails(chl_ctc_forward(ctc, call), CHL_INVALID, "the workspace must have");
  assert_ok(chl_ctc_workspace_size(&call->workspace_size, ctc, call));
  call->workspace = chl_arena_alloc(&self.arena, call->workspace_size, 1);
  assert_fails(chl_ctc_forward(ctc, call), CHL_INVALID, "loss is NULL");
  call->loss = chl_arena_array(&self.arena, float, 1);
  chl_alloc_fail_at(1);
  assert_fails(chl_ctc_forward(ctc, call), CHL_NOMEM, "memory");
  assert_ok(chl_ctc_forward(ctc, call));
  assert_fails(chl_ctc_backward(NULL, ctc, call, NULL, 0), CHL_INVALID, "the gradient must be");
  call->flags = CHL_CTC_LOSS_ONLY;
  assert_fails(chl_ctc_backward(NULL, ctc, call, NULL, 0), CHL_INVALID, "CHL_CTC_LOSS_ONLY");
  call->targets.on_device = true;
  assert_fails(chl_ctc_forward(ctc, call), CHL_INVALID, "targets is on a GPU");
  call->input_lengths.width = 2;
  assert_fails(chl_ctc_forward(ctc, call), CHL_INVALID, "input_lengths has integers of 2 bytes");
  call->sequences = 1 << 30;
  assert_fails(chl_ctc_forward(ctc, call), CHL_LIMIT, "at most");
  chl_arena_clear(&self.arena);
  chl_ctc_free(ctc);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_reference_sums_over_all_paths),
      cmocka_unit_test(misuse_is_refused),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  for (const chl_isa *isa = chl_isas; isa->name != NULL; isa++) {
    setenv(CHL_ISA_VARIABLE, isa->name, 1);
    if (isa->runs_here()) failures += run_ctc_conformance(isa->name, CHL_BACKEND_CPU);
  }
  return failures != 0;
}
