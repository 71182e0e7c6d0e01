#include <math.h>

#include "base/macros.h"
#include "egs/chunks.h"
#include "support/check.h"

static chl_chunker chunker_for(const char *widths, int32_t overlap, int32_t factor) {
  const chl_chunk_options options = {widths, overlap, 10, 20, 1, 2, factor};
  chl_chunker chunker = {0};
  assert_ok(chl_chunker_init(&chunker, &options));
  return chunker;
}

// Chunks lie inside the utterance, in order, and only the outer contexts are special.
static void check_layout(const chl_chunks *chunks, const chl_chunker *chunker, int32_t length) {
  const int32_t factor = chunker->options.frame_subsampling_factor;
  int num_others = 0;
  for (size_t i = 0; i < chunks->size; i++) {
    const chl_chunk chunk = chunks->data[i];
    assert_int_equal(chunk.first_frame % factor, 0);
    assert_true(chunk.first_frame >= (i == 0 ? 0 : chunks->data[i - 1].first_frame + 1));
    assert_true(chunk.first_frame + chunk.num_frames < length + factor);
    assert_int_equal(chunk.left_context, i == 0 ? 1 : 10);
    assert_int_equal(chunk.right_context, i + 1 == chunks->size ? 2 : 20);
    num_others += chunk.num_frames != chunker->widths.data[0];
  }
  assert_true(num_others <= 2);
}

// The weights of each frame that some chunk holds add up to one.
static void check_weights(const chl_chunks *chunks, int32_t length, int32_t factor) {
  chl_floats sums = {0}, weights = {0};
  assert_ok(chl_vec_resize_zeroed(&sums, (size_t)CHL_DIVIDE_UP(length, factor)));
  for (size_t i = 0; i < chunks->size; i++) {
    assert_ok(chl_chunk_weights(&weights, chunks, i, factor));
    assert_int_equal(weights.size, chunks->data[i].num_frames / factor);
    float *sum = sums.data + chunks->data[i].first_frame / factor;
    for (size_t t = 0; t < weights.size; t++) sum[t] += weights.data[t];
  }
  for (size_t t = 0; t < sums.size; t++) {
    if (sums.data[t] != 0) assert_near(sums.data[t], 1, 1e-6);
  }
  chl_vec_clear(&sums);
  chl_vec_clear(&weights);
}

static void every_length_gets_a_sound_plan(UNUSED_STATE) {
  static const struct {
    const char *widths;
    int32_t overlap, factor, narrowest;
  } cases[] = {{"150,110,90", 0, 3, 90},
               {"140,100,160", 30, 3, 102},
               {"50", 40, 1, 50},
               {"8,200", 2, 4, 8},
               {"1", 0, 1, 1}};
  chl_random random = {1};
  chl_chunks chunks = {0};
  for (size_t c = 0; c < CHL_COUNT(cases); c++) {
    chl_chunker chunker = chunker_for(cases[c].widths, cases[c].overlap, cases[c].factor);
    for (int32_t length = 1; length < 900; length++) {
      assert_ok(chl_plan_chunks(&chunks, &chunker, length, &random));
      assert_int_equal(chunks.size > 0, length >= cases[c].narrowest);
      check_layout(&chunks, &chunker, length);
      check_weights(&chunks, length, cases[c].factor);
    }
    chl_chunker_clear(&chunker);
  }
  chl_vec_clear(&chunks);
}

static void an_exact_fit_is_taken_in_either_order(UNUSED_STATE) {
  chl_chunker chunker = chunker_for("150,111,90", 0, 3);
  chl_random random = {2};
  chl_chunks chunks = {0};
  int num_narrow_first = 0;
  for (int trial = 0; trial < 100; trial++) {
    assert_ok(chl_plan_chunks(&chunks, &chunker, 150 + 111, &random));
    assert_int_equal(chunks.size, 2);
    assert_int_equal(chunks.data[1].first_frame, chunks.data[0].num_frames);
    assert_int_equal(chunks.data[0].num_frames + chunks.data[1].num_frames, 150 + 111);
    num_narrow_first += chunks.data[0].num_frames == 111;
  }
  assert_in_range(num_narrow_first, 30, 70);
  chl_vec_clear(&chunks);
  chl_chunker_clear(&chunker);
}

static double cost_of(int32_t covered, int32_t length) {
  return covered > length ? covered - length : 2.0 * (length - covered);
}

static double least_cost_by_enumeration(const int32_t widths[3], int32_t length) {
  double least = INFINITY;
  for (int32_t count = 0; count * widths[0] < 2 * length; count++) {
    for (int pair = 0; pair < 9; pair++) {
      const int32_t a = pair / 3 > 0 ? widths[pair / 3] : 0,
                    b = pair % 3 > 0 ? widths[pair % 3] : 0;
      const int32_t widest = CHL_MAX(CHL_MAX(a, b), count > 0 ? widths[0] : 0);
      if (widest > 0 && widest <= length)
        least = fmin(least, cost_of(count * widths[0] + a + b, length));
    }
  }
  return least;
}

static void the_widths_are_as_good_as_any(UNUSED_STATE) {
  chl_chunker chunker = chunker_for("140,100,160", 0, 1);
  chl_random random = {3};
  chl_chunks chunks = {0};
  for (int32_t length = 100; length < 3000; length++) {
    assert_ok(chl_plan_chunks(&chunks, &chunker, length, &random));
    int32_t covered = 0;
    for (size_t i = 0; i < chunks.size; i++) covered += chunks.data[i].num_frames;
    assert_true(cost_of(covered, length) <
                least_cost_by_enumeration(chunker.widths.data, length) + 2);
  }
  chl_vec_clear(&chunks);
  chl_chunker_clear(&chunker);
}

static void bad_options_are_refused(UNUSED_STATE) {
  static const char *const lists[] = {"", "150,", ",150", "150,0", "-2", "1.5", "150,-1"};
  chl_chunker chunker = {0};
  chl_chunk_options options = {.frame_subsampling_factor = 1};
  for (size_t i = 0; i < CHL_COUNT(lists); i++) {
    options.num_frames = lists[i];
    assert_fails(chl_chunker_init(&chunker, &options), CHL_INVALID, "--num-frames=");
  }
  options.num_frames = "20,90";
  options.overlap = 20;
  assert_fails(chl_chunker_init(&chunker, &options), CHL_INVALID, "--num-frames-overlap=20");
  chl_chunker_clear(&chunker);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_length_gets_a_sound_plan),
      cmocka_unit_test(an_exact_fit_is_taken_in_either_order),
      cmocka_unit_test(the_widths_are_as_good_as_any),
      cmocka_unit_test(bad_options_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
