#include "support/ctc_case.h"

#include <float.h>
#include <string.h>

#include "base/log_math.h"
#include "base/macros.h"
#include "base/random.h"
#include "base/tensor.h"
#include "ctc/method.h"
#include "gpu/memory.h"
#include "gpu/stream.h"
#include "support/check.h"

static double get(const void *array, int32_t type, size_t index) {
  return type == CHL_FLOAT64 ? ((const double *)array)[index] : chl_element_get(array, type, index);
}

double ctc_log_prob(const ctc_case *self, int32_t t, int32_t n, int32_t c) {
  return get(chl_ctc_row(&self->call.log_probs, n, t), self->call.log_probs.type, (size_t)c);
}

void set_ctc_log_prob(ctc_case *self, int32_t t, int32_t n, int32_t c, double value) {
  void *row = chl_ctc_row(&self->call.log_probs, n, t);
  if (self->call.log_probs.type == CHL_FLOAT64) {
    ((double *)row)[c] = value;
  } else {
    chl_element_set(row, self->call.log_probs.type, (size_t)c, (float)value);
  }
}

static size_t num_elements(const chl_ctc_call *call) {
  return (size_t)call->frames * (size_t)call->sequences * (size_t)call->classes;
}

static void draw_log_probs(ctc_case *self, chl_random *random, double spread) {
  const chl_ctc_call *call = &self->call;
  double *logits = chl_arena_array(&self->arena, double, (size_t)call->classes);
  for (int32_t row = 0; row < call->frames * call->sequences; row++) {
    double total = -INFINITY;
    for (int32_t c = 0; c < call->classes; c++) {
      logits[c] = spread * chl_random_normal(random);
      total = chl_log_add(total, logits[c]);
    }
    for (int32_t c = 0; c < call->classes; c++) {
      set_ctc_log_prob(self, row % call->frames, row / call->frames, c, logits[c] - total);
    }
  }
}

static int64_t draw_up_to(chl_random *random, int32_t most) {
  return (int64_t)chl_random_below(random, (uint64_t)most + 1);
}

ctc_case make_ctc_case(ctc_shape shape) {
  ctc_case self = {0};
  chl_random random = {(uint64_t)(shape.frames + 1000 * shape.labels)};
  const size_t sequences = (size_t)shape.sequences;
  const int64_t stride = shape.labels + 1;
  self.input_lengths = chl_arena_array(&self.arena, int64_t, sequences);
  self.target_lengths = chl_arena_array(&self.arena, int64_t, sequences);
  self.targets = chl_arena_array(&self.arena, int64_t, sequences * (size_t)stride);
  memset(self.targets, 0xff, sequences * (size_t)stride * sizeof *self.targets);
  int64_t total = 0;
  for (int32_t n = 0; n < shape.sequences; n++) {
    self.input_lengths[n] = shape.frames - (n == 0 ? 0 : draw_up_to(&random, shape.frames / 2));
    self.target_lengths[n] = n == 0 ? shape.labels : draw_up_to(&random, shape.labels);
    int64_t *labels = self.targets + (shape.concatenated ? total : n * stride);
    for (int64_t i = 0; i < self.target_lengths[n]; i++) {
      labels[i] = (shape.blank + 1 + draw_up_to(&random, shape.classes - 2)) % shape.classes;
    }
    total += self.target_lengths[n];
  }
  self.call = (chl_ctc_call){
      .size = sizeof self.call,
      .frames = shape.frames,
      .sequences = shape.sequences,
      .classes = shape.classes,
      .blank = shape.blank,
      .flags = shape.concatenated ? CHL_CTC_CONCATENATED : 0,
      .log_probs = {NULL, shape.type, (int64_t)shape.frames * shape.classes, shape.classes},
      .input_lengths = {self.input_lengths, 8, false},
      .target_lengths = {self.target_lengths, 8, false},
      .targets = {self.targets, 8, false},
      .num_labels = shape.concatenated ? total : shape.labels,
      .target_stride = stride,
  };
  self.call.log_probs.data =
      chl_arena_alloc(&self.arena, num_elements(&self.call), chl_ctc_element_size(shape.type));
  assert_ok(self.arena.status);
  draw_log_probs(&self, &random, shape.spread);
  return self;
}

// A block for each array, so that sanitizers see its ends.
typedef struct {
  chl_gpu gpu;
  bool on_gpu;
  chl_gpu_buffer blocks[8];
  size_t count;
} memory;

// A copy of `from`, or if that is NULL, bytes that are NaN in any type.
static void *place(memory *self, const void *from, size_t size) {
  chl_gpu_buffer *block = &self->blocks[self->count++];
  if (!self->on_gpu) {
    block->data = chl_alloc(size, 1);
    assert_non_null(block->data);
    return from != NULL ? memcpy(block->data, from, size) : memset(block->data, 0xff, size);
  }
  assert_ok(chl_gpu_reserve(block, &self->gpu, "test:ctc", size));
  assert_ok(from != NULL ? chl_gpu_upload(block->data, from, size, NULL)
                         : chl_gpu_fill(block->data, 0xff, size, NULL));
  return block->data;
}

static void place_integers(memory *self, chl_ctc_integers *array, int64_t count) {
  array->on_device &= self->on_gpu;
  if (array->on_device) array->data = place(self, array->data, (size_t)(count * array->width));
}

static double *bring_back(ctc_case *self, const memory *from, const void *array, int32_t type,
                          size_t count) {
  if (from->on_gpu) {
    void *copy = chl_arena_alloc(&self->arena, count, chl_ctc_element_size(type));
    assert_ok(chl_gpu_download(copy, array, count * chl_ctc_element_size(type), NULL));
    assert_ok(chl_gpu_stream_finish(NULL));
    array = copy;
  }
  double *values = chl_arena_array(&self->arena, double, count);
  for (size_t i = 0; i < count; i++) values[i] = get(array, type, i);
  return values;
}

static ctc_result run_in(ctc_case *self, chl_ctc *ctc, memory *room) {
  chl_ctc_call call = self->call;
  const int32_t type = call.log_probs.type;
  const int32_t loss_type = type == CHL_FLOAT64 ? type : CHL_FLOAT32;
  const size_t bytes = num_elements(&call) * chl_ctc_element_size(type);
  const size_t losses = call.reduction == CHL_REDUCE_NONE ? (size_t)call.sequences : 1;
  call.log_probs.data = place(room, call.log_probs.data, bytes);
  place_integers(room, &call.input_lengths, call.sequences);
  place_integers(room, &call.target_lengths, call.sequences);
  place_integers(
      room, &call.targets,
      call.flags & CHL_CTC_CONCATENATED ? call.num_labels : call.sequences * call.target_stride);
  call.loss = place(room, NULL, losses * chl_ctc_element_size(loss_type));
  assert_ok(chl_ctc_workspace_size(&call.workspace_size, ctc, &call));
  call.workspace = place(room, NULL, call.workspace_size);
  assert_ok(chl_ctc_forward(ctc, &call));
  ctc_result result = {bring_back(self, room, call.loss, loss_type, losses), NULL};
  if (call.flags & CHL_CTC_LOSS_ONLY) return result;
  const chl_tensor gradient = {place(room, NULL, bytes), type, call.classes,
                               (int64_t)call.sequences * call.classes};
  assert_ok(chl_ctc_backward(&gradient, ctc, &call, NULL, 0));
  result.gradient = bring_back(self, room, gradient.data, type, num_elements(&call));
  return result;
}

ctc_result run_ctc_case(ctc_case *self, int32_t backend, int32_t num_threads) {
  const chl_loss_config config = {
      .size = sizeof config, .backend = backend, .num_threads = num_threads};
  chl_ctc *ctc;
  assert_ok(chl_ctc_new(&ctc, &config));
  memory room = {.on_gpu = backend == CHL_BACKEND_CUDA};
  if (room.on_gpu) {
    assert_ok(chl_gpu_open(&room.gpu, 0));
    assert_ok(chl_gpu_enter(&room.gpu));
  }
  const ctc_result result = run_in(self, ctc, &room);
  for (size_t i = 0; i < room.count; i++) {
    room.on_gpu ? chl_gpu_buffer_clear(&room.blocks[i]) : chl_free(room.blocks[i].data);
  }
  if (room.on_gpu) chl_gpu_leave();
  chl_gpu_close(&room.gpu);
  chl_ctc_free(ctc);
  return result;
}

static int32_t tested_backend;

static void assert_alike(double got, double wanted, double tolerance) {
  if (isfinite(wanted)) {
    assert_near(got, wanted, tolerance);
  } else {
    assert_true(isnan(wanted) ? isnan(got) : got == wanted);
  }
}

// Clears the case, and returns the first loss. The 16-bit types may round the other way.
static double compare(ctc_case *self) {
  static const double tolerances[] = {[CHL_FLOAT32] = 2e-6,
                                      [CHL_FLOAT16] = 0x1p-11,
                                      [CHL_BFLOAT16] = 0x1p-8,
                                      [CHL_FLOAT64] = 1e-10};
  const int32_t type = self->call.log_probs.type;
  const ctc_result wanted = run_ctc_case(self, CHL_BACKEND_REFERENCE, 1);
  const ctc_result got = run_ctc_case(self, tested_backend, 3);
  for (size_t i = 0; i < num_elements(&self->call); i++) {
    assert_alike(got.gradient[i], wanted.gradient[i], tolerances[type]);
  }
  self->call.flags |= CHL_CTC_LOSS_ONLY;
  const ctc_result alone = run_ctc_case(self, tested_backend, 1);
  for (int32_t n = 0; n < (self->call.reduction ? 1 : self->call.sequences); n++) {
    const double relative = type == CHL_FLOAT64 ? 1e-13 : 3e-7;
    assert_alike(got.losses[n], wanted.losses[n], relative * (1 + fabs(wanted.losses[n])));
    assert_alike(alone.losses[n], got.losses[n], 0);
  }
  const double first = got.losses[0];
  chl_arena_clear(&self->arena);
  return first;
}

static double compare_shape(ctc_shape shape) {
  ctc_case self = make_ctc_case(shape);
  return compare(&self);
}

static void lengths_around_the_sizes_of_vectors_warps_and_segments(UNUSED_STATE) {
  const int32_t counts[] = {0, 1, 2, 3, 6, 7, 14, 15, 16, 31, 32, 33, 64};
  for (size_t i = 0; i < CHL_COUNT(counts); i++) {
    const int32_t labels = counts[i];
    const int32_t frames[] = {CHL_MAX(labels, 1), labels + 1, labels + 8, 2 * labels + 16};
    for (size_t j = 0; j < CHL_COUNT(frames); j++) {
      compare_shape((ctc_shape){frames[j], 2, j < 2 ? 300 : 6, labels, (int32_t)j, CHL_FLOAT32, 2,
                                i % 2 == 0});
    }
  }
}

static void every_type_and_place_of_the_integers(UNUSED_STATE) {
  for (int32_t i = 0; i < 16; i++) {
    ctc_case self = make_ctc_case((ctc_shape){23, 4, 19, 7, 18, (i + i / 4) % 4, 3, i >= 8});
    self.call.input_lengths.on_device = i & 1;
    self.call.target_lengths.on_device = i >> 1 & 1;
    self.call.targets.on_device = i >> 2 & 1;
    self.call.reduction = i % 3;
    self.call.flags |= CHL_CTC_ZERO_INFINITY;
    assert_true(compare(&self) > 0);
  }
}

static void peaky_outputs(UNUSED_STATE) {
  assert_true(compare_shape((ctc_shape){300, 2, 8, 70, 0, CHL_FLOAT32, 30, false}) > 3e3);
  assert_true(compare_shape((ctc_shape){300, 2, 8, 70, 0, CHL_FLOAT32, 3000, false}) > 3e5);
}

static void targets_of_several_strips(UNUSED_STATE) {
  assert_true(isfinite(compare_shape((ctc_shape){1160, 1, 40, 1100, 0, CHL_FLOAT32, 1, false})));
  // One long target among short ones gets a narrow block. Its last strip has only the last blank.
  for (int32_t frames = 96; frames <= 130; frames += 17) {
    ctc_case self = make_ctc_case((ctc_shape){frames, 8, 97, 96, 0, CHL_FLOAT32, 1, true});
    for (int32_t n = 1; n < 8; n++) self.target_lengths[n] = 0;
    for (int32_t i = 0; i < 96; i++) self.targets[i] = i + 1;
    self.call.num_labels = 96;
    assert_true(isfinite(compare(&self)));
  }
}

static void large_vocabularies(UNUSED_STATE) {
  compare_shape((ctc_shape){12, 2, 5001, 8, 5000, CHL_FLOAT32, 4, false});
  compare_shape((ctc_shape){60, 3, 2049, 20, 1024, CHL_BFLOAT16, 4, true});
}

static void more_integers_than_are_uploaded_at_once(UNUSED_STATE) {
  ctc_case self = make_ctc_case((ctc_shape){9, 5, 4, 2000, 0, CHL_FLOAT32, 1, false});
  for (int32_t n = 0; n < 5; n++) self.target_lengths[n] = 2;
  assert_true(isfinite(compare(&self)));
}

static void sequences_with_no_path_or_no_frames(UNUSED_STATE) {
  for (uint32_t flags = 0; flags <= CHL_CTC_ZERO_INFINITY; flags += CHL_CTC_ZERO_INFINITY) {
    ctc_case self = make_ctc_case((ctc_shape){6, 5, 2, 4, 0, CHL_FLOAT32, 1, false});
    for (int32_t i = 0; i < 25; i++) self.targets[i] = 1;
    memcpy(self.input_lengths, (int64_t[]){6, 0, 0, 3, 5}, 5 * sizeof(int64_t));
    memcpy(self.target_lengths, (int64_t[]){4, 0, 1, 4, 3}, 5 * sizeof(int64_t));
    self.call.flags |= flags;
    assert_true(compare(&self) == (flags ? 0 : INFINITY));
  }
}

static void masked_and_missing_values(UNUSED_STATE) {
  const double masks[] = {-INFINITY, -FLT_MAX, -1e30, -1e9, -1e4};
  for (size_t i = 0; i < CHL_COUNT(masks); i++) {
    ctc_case self = make_ctc_case((ctc_shape){40, 1, 5, 14, 0, CHL_FLOAT32, 1, false});
    for (int32_t t = 0; t < 40; t++) set_ctc_log_prob(&self, t, 0, t % 5, masks[i]);
    assert_true(compare(&self) < 100);
  }
  const double rows[] = {-INFINITY, NAN};
  for (size_t i = 0; i < CHL_COUNT(rows); i++) {
    ctc_case self = make_ctc_case((ctc_shape){40, 2, 5, 6, 0, CHL_FLOAT32, 1, false});
    for (int32_t c = 0; c < 5; c++) set_ctc_log_prob(&self, 11, 0, c, rows[i]);
    assert_false(isfinite(compare(&self)));
  }
}

// Exponents are no longer exact there, so only the loss is right.
static void a_huge_loss_has_a_bounded_gradient(UNUSED_STATE) {
  ctc_case self = make_ctc_case((ctc_shape){40, 1, 5, 6, 0, CHL_FLOAT32, 1e9, false});
  const ctc_result wanted = run_ctc_case(&self, CHL_BACKEND_REFERENCE, 1);
  const ctc_result got = run_ctc_case(&self, tested_backend, 1);
  assert_near(got.losses[0] / wanted.losses[0], 1, 1e-6);
  for (size_t i = 0; i < num_elements(&self.call); i++) assert_near(got.gradient[i], 0, 1.001);
  chl_arena_clear(&self.arena);
}

static void the_same_bits_on_every_run(UNUSED_STATE) {
  ctc_case self = make_ctc_case((ctc_shape){150, 5, 4, 45, 0, CHL_FLOAT32, 1, false});
  const ctc_result first = run_ctc_case(&self, tested_backend, 1);
  const ctc_result second = run_ctc_case(&self, tested_backend, 4);
  assert_memory_equal(first.losses, second.losses, 5 * sizeof(double));
  assert_memory_equal(first.gradient, second.gradient, num_elements(&self.call) * sizeof(double));
  chl_arena_clear(&self.arena);
}

int run_ctc_conformance(const char *name, int32_t backend) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lengths_around_the_sizes_of_vectors_warps_and_segments),
      cmocka_unit_test(every_type_and_place_of_the_integers),
      cmocka_unit_test(peaky_outputs),
      cmocka_unit_test(targets_of_several_strips),
      cmocka_unit_test(large_vocabularies),
      cmocka_unit_test(more_integers_than_are_uploaded_at_once),
      cmocka_unit_test(sequences_with_no_path_or_no_frames),
      cmocka_unit_test(masked_and_missing_values),
      cmocka_unit_test(a_huge_loss_has_a_bounded_gradient),
      cmocka_unit_test(the_same_bits_on_every_run),
  };
  tested_backend = backend;
  return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}
