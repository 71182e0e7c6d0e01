#include "support/ctc_paths.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "base/random.h"
#include "chainlat/align.h"
#include "gpu/memory.h"
#include "gpu/stream.h"
#include "support/check.h"

static int32_t tested_backend;

typedef struct {
  chl_arena arena;
  chl_ctc_align_call call;
  float *log_probs;
  int32_t *targets, *input_lengths, *target_lengths;
} batch;

static size_t cells(const chl_ctc_align_call *call) {
  return (size_t)call->sequences * (size_t)call->frames;
}

// With few `levels` of log-probability, many paths tie.
static batch random_batch(uint64_t seed, int32_t sequences, int32_t frames, int32_t width,
                          int32_t columns, uint64_t levels) {
  chl_random random = {seed};
  batch self = {.call = {.size = sizeof self.call,
                         .sequences = sequences,
                         .frames = frames,
                         .columns = columns,
                         .target_width = width,
                         .blank = (int32_t)chl_random_below(&random, (uint64_t)columns)}};
  chl_ctc_align_call *call = &self.call;
  self.log_probs = chl_arena_array(&self.arena, float, cells(call) * (size_t)columns);
  self.targets = chl_arena_array(&self.arena, int32_t, (size_t)sequences * (size_t)width);
  self.input_lengths = chl_arena_array(&self.arena, int32_t, (size_t)sequences);
  self.target_lengths = chl_arena_array(&self.arena, int32_t, (size_t)sequences);
  call->labels = chl_arena_array(&self.arena, int32_t, cells(call));
  call->scores = chl_arena_array(&self.arena, float, cells(call));
  call->statuses = chl_arena_array(&self.arena, int32_t, (size_t)sequences);
  assert_ok(self.arena.status);
  for (size_t i = 0; i < cells(call) * (size_t)columns; i++) {
    self.log_probs[i] = -9 * (float)chl_random_below(&random, levels) / (float)levels;
    if (chl_random_below(&random, 50) == 0) self.log_probs[i] = -INFINITY;
  }
  for (int32_t i = 0; i < sequences * width; i++) {
    self.targets[i] = (int32_t)chl_random_below(&random, (uint64_t)columns - 1);
    self.targets[i] += self.targets[i] >= call->blank;
  }
  for (int32_t i = 0; i < sequences; i++) {
    self.input_lengths[i] = i == 0 ? frames : (int32_t)chl_random_below(&random, frames + 1U);
    self.target_lengths[i] = i == 0 ? width : (int32_t)chl_random_below(&random, width + 1U);
  }
  call->log_probs = (chl_tensor){self.log_probs, CHL_FLOAT32, (int64_t)frames * columns, columns};
  call->targets = self.targets;
  call->input_lengths = self.input_lengths;
  call->target_lengths = self.target_lengths;
  return self;
}

static chl_status run_on_gpu(const chl_ctc_aligner *aligner, const chl_gpu *gpu, batch *self) {
  chl_ctc_align_call call = self->call;
  const size_t sequences = (size_t)call.sequences;
  const struct {
    void *host;
    size_t words;
  } arrays[] = {{self->log_probs, cells(&call) * (size_t)call.columns},
                {self->targets, sequences * (size_t)call.target_width},
                {self->input_lengths, sequences},
                {self->target_lengths, sequences},
                {call.labels, cells(&call)},
                {call.scores, cells(&call)},
                {call.statuses, sequences},
                {call.workspace, call.workspace_size / 4}};
  chl_gpu_buffer there[CHL_COUNT(arrays)] = {0};
  for (size_t i = 0; i < CHL_COUNT(arrays); i++) {
    assert_ok(chl_gpu_reserve(&there[i], gpu, "test:array", 4 * arrays[i].words));
    assert_ok(chl_gpu_upload(there[i].data, arrays[i].host, 4 * arrays[i].words, NULL));
  }
  call.log_probs.data = there[0].data;
  call.targets = there[1].data;
  call.input_lengths = there[2].data;
  call.target_lengths = there[3].data;
  call.labels = there[4].data;
  call.scores = there[5].data;
  call.statuses = there[6].data;
  call.workspace = there[7].data;
  assert_ok(chl_ctc_align(aligner, &call));
  for (size_t i = 0; i < CHL_COUNT(arrays); i++) {
    assert_ok(chl_gpu_download(arrays[i].host, there[i].data, 4 * arrays[i].words, NULL));
    assert_ok(chl_gpu_stream_finish(NULL));
    chl_gpu_buffer_clear(&there[i]);
  }
  return CHL_OK;
}

static void run(batch *self) {
  chl_ctc_align_call *call = &self->call;
  chl_ctc_aligner *aligner;
  assert_ok(chl_ctc_aligner_new(&aligner, tested_backend, 0));
  assert_ok(chl_ctc_align_workspace_size(&call->workspace_size, aligner, call));
  call->workspace = chl_alloc(call->workspace_size, 1);
  memset(call->workspace, 0x7f, call->workspace_size);  // As floats, these would win every time.
  if (tested_backend == CHL_BACKEND_CUDA) {
    chl_gpu gpu;
    assert_ok(chl_gpu_open(&gpu, 0));
    assert_ok(chl_on_gpu(&gpu, run_on_gpu(aligner, &gpu, self)));
    chl_gpu_close(&gpu);
  } else {
    assert_ok(chl_ctc_align(aligner, call));
  }
  chl_free(call->workspace);
  chl_ctc_aligner_free(aligner);
}

// The textbook trellis of 2 L + 1 states. Returns false if there is no path.
static bool plain_path(int32_t *labels, batch *self, int32_t sequence) {
  const chl_ctc_align_call *call = &self->call;
  const int32_t frames = self->input_lengths[sequence],
                states = 2 * self->target_lengths[sequence] + 1;
  int32_t *column = chl_arena_array(&self->arena, int32_t, (size_t)states);
  float *score = chl_arena_array(&self->arena, float, (size_t)states);
  uint8_t *back = chl_arena_array(&self->arena, uint8_t, (size_t)frames * (size_t)states);
  for (int32_t s = 0; s < states; s++) {
    column[s] = s % 2 == 0 ? call->blank : self->targets[sequence * call->target_width + s / 2];
    score[s] = s == 0 ? 0 : -INFINITY;
  }
  for (int32_t t = 0; t < frames; t++) {
    for (int32_t s = states - 1; s >= 0; s--) {
      uint8_t move = s >= 1 && score[s - 1] > score[s];
      if (s >= 2 && column[s] != column[s - 2] && score[s - 2] > score[s - move]) move = 2;
      back[t * states + s] = move;
      score[s] = score[s - move] +
                 self->log_probs[(sequence * call->frames + t) * call->columns + column[s]];
    }
  }
  int32_t s = states > 1 && score[states - 2] >= score[states - 1] ? states - 2 : states - 1;
  if (score[s] == -INFINITY) return false;
  for (int32_t t = frames - 1; t >= 0; t--) {
    labels[t] = column[s];
    s -= back[t * states + s];
  }
  return true;
}

static void check_failed(const batch *self, int32_t sequence, int32_t status) {
  const chl_ctc_align_call *call = &self->call;
  assert_int_equal(call->statuses[sequence], status);
  for (int32_t i = sequence * call->frames; i < (sequence + 1) * call->frames; i++) {
    assert_true(call->labels[i] == -1 && call->scores[i] == -INFINITY);
  }
}

// Returns whether the sequence has a path.
static bool check_sequence(batch *self, int32_t sequence) {
  const chl_ctc_align_call *call = &self->call;
  int32_t *expected = chl_arena_array(&self->arena, int32_t, (size_t)call->frames);
  if (!plain_path(expected, self, sequence)) {
    check_failed(self, sequence, CHL_SEQUENCE_NO_PATH);
    return false;
  }
  assert_int_equal(call->statuses[sequence], CHL_SEQUENCE_OK);
  for (int32_t t = 0, i = sequence * call->frames; t < call->frames; t++, i++) {
    const bool exists = t < self->input_lengths[sequence];
    assert_int_equal(call->labels[i], exists ? expected[t] : call->blank);
    assert_true(call->scores[i] == (exists ? self->log_probs[i * call->columns + expected[t]] : 0));
  }
  return true;
}

static void paths_are_those_of_a_full_trellis(UNUSED_STATE) {
  // Sequences, frames, targets, columns and levels. The long ones take several strips on CUDA.
  static const int32_t shapes[][5] = {
      {3, 0, 0, 2, 9},      {9, 1, 1, 2, 9},         {20, 9, 4, 3, 2},      {8, 47, 15, 5, 3},
      {8, 64, 16, 30, 999}, {6, 100, 33, 4, 4},      {4, 170, 64, 40, 999}, {4, 200, 127, 500, 2},
      {1, 700, 512, 99, 9}, {1, 1400, 1030, 99, 999}};
  for (size_t i = 0; i < CHL_COUNT(shapes); i++) {
    const int32_t *shape = shapes[i];
    batch self = random_batch(i, shape[0], shape[1], shape[2], shape[3], (uint64_t)shape[4]);
    run(&self);
    int32_t found = 0;
    for (int32_t sequence = 0; sequence < shape[0]; sequence++)
      found += check_sequence(&self, sequence);
    assert_true(found > 0);
    chl_arena_clear(&self.arena);
  }
}

static void a_bad_sequence_fails_alone(UNUSED_STATE) {
  enum { SEQUENCES = 10, FRAMES = 40, WIDTH = 6, COLUMNS = 9 };
  batch self = random_batch(1, SEQUENCES, FRAMES, WIDTH, COLUMNS, 99);
  for (int32_t i = 0; i < SEQUENCES; i++)
    self.input_lengths[i] = FRAMES - 1, self.target_lengths[i] = WIDTH - 1;
  self.input_lengths[0] = FRAMES + 1;
  self.input_lengths[1] = -1;
  self.target_lengths[2] = WIDTH + 1;
  self.targets[3 * WIDTH + 4] = self.call.blank;
  self.targets[4 * WIDTH] = COLUMNS;
  self.targets[5 * WIDTH + 2] = INT32_MIN;
  self.log_probs[(6 * FRAMES + 38) * COLUMNS + self.targets[6 * WIDTH]] = NAN;
  self.log_probs[7 * FRAMES * COLUMNS + self.call.blank] = INFINITY;
  self.input_lengths[8] = WIDTH - 2;
  // Padding is never read.
  self.targets[9 * WIDTH + WIDTH - 1] = INT32_MAX;
  self.log_probs[(9 * FRAMES + FRAMES - 1) * COLUMNS + self.call.blank] = NAN;
  run(&self);
  for (int32_t i = 0; i < 8; i++)
    check_failed(&self, i, i < 6 ? CHL_SEQUENCE_BAD_SHAPE : CHL_SEQUENCE_NOT_FINITE);
  assert_false(check_sequence(&self, 8));
  assert_true(check_sequence(&self, 9));
  chl_arena_clear(&self.arena);
}

static void a_bad_call_is_refused(UNUSED_STATE) {
  batch self = random_batch(1, 2, 10, 3, 4, 9);
  chl_ctc_aligner *aligner;
  assert_ok(chl_ctc_aligner_new(&aligner, tested_backend, 0));
  assert_fails(chl_ctc_align(aligner, &self.call), CHL_INVALID, "the workspace needs");
  self.call.blank = 4;
  assert_fails(chl_ctc_align(aligner, &self.call), CHL_INVALID, "the blank is 4");
  self.call.frames = INT32_MAX;
  assert_fails(chl_ctc_align(aligner, &self.call), CHL_LIMIT, "the limit is");
  chl_ctc_aligner_free(aligner);
  chl_arena_clear(&self.arena);
}

int run_ctc_path_tests(int32_t backend) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(paths_are_those_of_a_full_trellis),
      cmocka_unit_test(a_bad_sequence_fails_alone),
      cmocka_unit_test(a_bad_call_is_refused),
  };
  tested_backend = backend;
  return cmocka_run_group_tests(tests, NULL, NULL);
}
