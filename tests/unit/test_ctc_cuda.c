// The CTC loss on GPU 0, or in the emulator.
#include <math.h>
#include <stdio.h>

#include "support/check.h"
#include "support/ctc_case.h"

enum { SKIPPED = 77, FRAMES = 20, SEQUENCES = 3, CLASSES = 5, LABELS = 4 };

static ctc_case make_on_device(bool concatenated) {
  ctc_case self = make_ctc_case(
      (ctc_shape){FRAMES, SEQUENCES, CLASSES, LABELS, 0, CHL_FLOAT32, 1, concatenated});
  self.call.input_lengths.on_device = self.call.target_lengths.on_device = true;
  self.call.targets.on_device = true;
  self.call.flags |= CHL_CTC_ZERO_INFINITY;
  return self;
}

static void expect_failure(ctc_case *self, int64_t *place, int64_t value, int32_t failing) {
  const ctc_result good = run_ctc_case(self, CHL_BACKEND_CUDA, 1);
  const int64_t original = *place;
  *place = value;
  const ctc_result bad = run_ctc_case(self, CHL_BACKEND_CUDA, 1);
  *place = original;
  for (int32_t n = 0; n < SEQUENCES; n++) {
    assert_true(good.losses[n] > 0);
    assert_true(n == failing ? isnan(bad.losses[n]) : bad.losses[n] == good.losses[n]);
  }
  for (int32_t i = 0; i < FRAMES * SEQUENCES * CLASSES; i++) {
    assert_true(bad.gradient[i] == (i / CLASSES % SEQUENCES == failing ? 0 : good.gradient[i]));
  }
}

static void a_bad_length_or_label_fails_only_its_sequence(UNUSED_STATE) {
  const int64_t wraps_to_one = (INT64_C(1) << 32) + 1;
  ctc_case self = make_on_device(false);
  expect_failure(&self, &self.input_lengths[1], FRAMES + 1, 1);
  expect_failure(&self, &self.input_lengths[1], -1, 1);
  expect_failure(&self, &self.target_lengths[2], LABELS + 1, 2);
  expect_failure(&self, &self.target_lengths[2], wraps_to_one, 2);
  expect_failure(&self, &self.target_lengths[0], -1, 0);
  expect_failure(&self, &self.targets[3], CLASSES, 0);
  expect_failure(&self, &self.targets[3], -1, 0);
  expect_failure(&self, &self.targets[3], self.call.blank, 0);
  expect_failure(&self, &self.targets[3], wraps_to_one, 0);
  self.call.targets.on_device = false;
  expect_failure(&self, &self.targets[3], wraps_to_one, 0);
  chl_arena_clear(&self.arena);
}

static void concatenated_lengths_must_add_up(UNUSED_STATE) {
  ctc_case self = make_on_device(true);
  int64_t *last = &self.target_lengths[SEQUENCES - 1];
  expect_failure(&self, last, *last + 1, SEQUENCES - 1);
  expect_failure(&self, last, *last - 1, SEQUENCES - 1);
  self.target_lengths[0] = INT64_MAX;
  const ctc_result result = run_ctc_case(&self, CHL_BACKEND_CUDA, 1);
  assert_true(isnan(result.losses[0]));
  chl_arena_clear(&self.arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_bad_length_or_label_fails_only_its_sequence),
      cmocka_unit_test(concatenated_lengths_must_add_up),
  };
  const chl_loss_config config = {.size = sizeof config, .backend = CHL_BACKEND_CUDA};
  chl_ctc *ctc;  // It keeps the context alive between tests.
  if (chl_ctc_new(&ctc, &config) != CHL_OK) {
    printf("Skipped: %s\n", chl_error_message());
    return SKIPPED;
  }
  int failures = run_ctc_conformance("cuda", CHL_BACKEND_CUDA);
  failures += cmocka_run_group_tests(tests, NULL, NULL);
  chl_ctc_free(ctc);
  return failures != 0;
}
