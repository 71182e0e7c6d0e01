#include "loss/cpu/block.h"

#include <string.h>

#include "base/interrupt.h"
#include "base/macros.h"
#include "base/tensor.h"
#include "loss/checkpoints.h"
#include "loss/reference.h"
#include "prof/range.h"

typedef struct {
  chl_den_block *den;
  const chl_loss_call *call;
  chl_cpu_numerator numerators[CHL_MAX_LANES];
  chl_sequence_sums sums[CHL_MAX_LANES];
} block;

static chl_status numerators_forward(block *self, const chl_numerator_context *context) {
  for (int lane = 0; lane < self->den->count; lane++) {
    const int32_t sequence = self->den->sequences[lane], frames = self->den->frames[lane];
    if (frames < 0) continue;
    CHL_TRY(chl_check_interrupt());
    self->sums[lane].numerator =
        chl_numerator_forward(&self->numerators[lane], context, sequence, frames);
  }
  return CHL_OK;
}

// A sequence that has failed takes no further part.
static void write_results(block *self) {
  chl_den_block *den = self->den;
  for (int lane = 0; lane < den->count; lane++) {
    const int32_t sequence = den->sequences[lane];
    self->call->results[sequence] = chl_sequence_finish(self->call, &den->job->options, sequence,
                                                        den->frames[lane], &self->sums[lane]);
    if (self->call->results[sequence].status != CHL_SEQUENCE_OK) den->frames[lane] = -1;
  }
}

static float frame_weight(const chl_numerator_task *numerator, int32_t t) {
  return numerator->graph.sizes.weight * chl_deriv_weight(&numerator->graph, t);
}

// Takes `shares` times the numerators' posteriors at frame t off those in the buffer.
static void subtract_numerators(const block *self, int32_t t, const chl_lanes *shares) {
  const chl_den_block *den = self->den;
  const size_t lanes = (size_t)den->kernels->lanes;
  for (int lane = 0; lane < den->count; lane++) {
    if (t >= den->frames[lane]) continue;
    const chl_numerator_task *numerator = &self->numerators[lane].task;
    const chl_index_range columns = chl_columns_at(&numerator->graph, t);
    const int32_t *pdfs = numerator->graph.column_pdfs + columns.begin;
    const float *given = numerator->posteriors, share = shares->of[lane];
    float *posteriors = den->buffers.posteriors + lane;
    for (int32_t c = 0; c < columns.end - columns.begin; c++) {
      posteriors[(size_t)pdfs[c] * lanes] -= share * given[c];
    }
  }
}

// Where a network fits well, both posteriors of one pdf are nearly one, and their rounding is a
// large part of their difference. But a frame's differences must sum to zero, so what they sum to
// instead is that rounding, and it is taken back.
static void find_differences(const block *self, int32_t t) {
  const chl_den_block *den = self->den;
  chl_lanes shares;
  for (int lane = 0; lane < CHL_MAX_LANES; lane++) shares.of[lane] = 1;
  subtract_numerators(self, t, &shares);
  shares = den->kernels->sum(den->buffers.posteriors, (size_t)den->plan->num_pdfs);
  subtract_numerators(self, t, &shares);
}

static void write_derivative(const block *self, int32_t t, const chl_output_sums *sums) {
  const chl_den_block *den = self->den;
  const chl_tensor *derivative = &self->call->derivative, *outputs = &self->call->outputs;
  chl_write_step step = {
      .derivative = {.type = derivative->type, .num_pdfs = den->plan->num_pdfs},
      .outputs = {.type = outputs->type, .num_pdfs = den->plan->num_pdfs},
      .options = den->job->options,
      .posteriors = den->buffers.posteriors,
  };
  for (int lane = 0; lane < den->count; lane++) {
    if (t >= den->frames[lane]) continue;
    step.derivative.of[lane] = chl_tensor_row(derivative, den->sequences[lane], t);
    step.scale.of[lane] = -frame_weight(&self->numerators[lane].task, t);
    if (step.options.l2_regularize > 0 || sums->excess_squares.of[lane] > 0) {
      step.outputs.of[lane] = chl_tensor_row(outputs, den->sequences[lane], t);
    }
  }
  den->kernels->write(&step);
}

static void write_xent_derivative(const block *self, int lane, int32_t t) {
  const chl_tensor *xent = &self->call->xent_derivative;
  const chl_numerator_task *numerator = &self->numerators[lane].task;
  void *row = chl_tensor_row(xent, self->den->sequences[lane], t);
  memset(row, 0, (size_t)self->den->plan->num_pdfs * chl_element_size(xent->type));
  const chl_index_range columns = chl_columns_at(&numerator->graph, t);
  const float weight = frame_weight(numerator, t);
  for (int32_t c = columns.begin; c < columns.end; c++) {
    chl_element_set(row, xent->type, (size_t)numerator->graph.column_pdfs[c],
                    weight * numerator->posteriors[c - columns.begin]);
  }
}

static void backward_frame(block *self, int32_t t) {
  const bool has_derivative = self->call->derivative.data != NULL;
  const bool has_xent = self->call->xent_derivative.data != NULL;
  for (int lane = 0; lane < self->den->count && (has_derivative || has_xent); lane++) {
    if (t >= self->den->frames[lane]) continue;
    chl_numerator_backward_frame(&self->numerators[lane], t);
    if (has_xent) write_xent_derivative(self, lane, t);
  }
  if (!has_derivative && !chl_den_is_guarded(self->den)) return;
  const chl_output_sums sums = chl_den_backward_frame(self->den, t);
  if (!has_derivative) return;
  find_differences(self, t);
  write_derivative(self, t, &sums);
}

// The frames past the end of a sequence, and all those of one that failed.
static void zero_unused_rows(const block *self, const chl_tensor *tensor) {
  const chl_den_block *den = self->den;
  const size_t size = (size_t)den->plan->num_pdfs * chl_element_size(tensor->type);
  for (int lane = 0; lane < den->count && tensor->data != NULL; lane++) {
    for (int32_t t = CHL_MAX(den->frames[lane], 0); t < self->call->shape.frames; t++) {
      memset(chl_tensor_row(tensor, den->sequences[lane], t), 0, size);
    }
  }
}

size_t chl_least_kept_floats(const chl_cpu_plan *plan, int32_t frames) {
  const size_t doubles = chl_reference_doubles(plan->graph, frames, chl_shortest_interval(frames));
  return CHL_ROUND_UP(2 * doubles, CHL_MAX_LANES);
}

// The block has finished with its memory, so the reference back end can work there.
static chl_status redo_in_float64(const block *self, int lane) {
  const chl_den_block *den = self->den;
  const chl_reference_memory memory = {.interval = chl_shortest_interval(self->call->shape.frames),
                                       .denominator = (double *)den->buffers.kept,
                                       .numerator = self->numerators[lane].task.memory};
  return chl_reference_sequence(den->plan->graph, den->job, den->sequences[lane], &memory);
}

// The denominator's two passes, with the numerators' backward ones beside its own.
static chl_status run_passes(block *self) {
  CHL_TRY(chl_den_forward(self->sums, self->den));
  write_results(self);
  for (int32_t t = chl_den_longest(self->den) - 1; t >= 0; t--) {
    CHL_TRY(chl_check_interrupt());
    backward_frame(self, t);
  }
  zero_unused_rows(self, &self->call->derivative);
  zero_unused_rows(self, &self->call->xent_derivative);
  return CHL_OK;
}

chl_status chl_compute_block(chl_den_block *den, const chl_numerator_context *numerators) {
  block self = {.den = den, .call = &den->job->call};
  for (int lane = 0; lane < CHL_MAX_LANES; lane++) {
    den->frames[lane] = lane < den->count ? chl_sequence_frames(self.call, den->plan->num_pdfs,
                                                                den->sequences[lane])
                                          : -1;
  }
  CHL_TRY(chl_in_range("numerator", numerators_forward(&self, numerators)));
  CHL_TRY(chl_in_range("denominator", run_passes(&self)));
  for (int lane = 0; lane < den->count; lane++) {
    if (den->out_of_range[lane]) CHL_TRY(chl_in_range("float64", redo_in_float64(&self, lane)));
  }
  return CHL_OK;
}
