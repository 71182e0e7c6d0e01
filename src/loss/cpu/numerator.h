// One sequence's numerator. Its backward pass goes a frame at a time, beside the denominator's, so
// that only one frame's posteriors are kept.
#ifndef CHL_LOSS_CPU_NUMERATOR_H
#define CHL_LOSS_CPU_NUMERATOR_H

#include "loss/backend.h"
#include "loss/cpu/log_table.h"
#include "loss/packed.h"

// What the numerators of a call share.
typedef struct {
  const chl_log_table *log_table;
  const chl_loss_job *job;
  double *cells;  // chl_numerator_doubles of them.
} chl_numerator_context;

typedef struct {
  chl_numerator graph;
  const chl_log_table *log_table;
  const chl_tensor *outputs;
  int32_t sequence, frames, interval;
  double *cells;      // Its share, which holds all the arrays.
  float *posteriors;  // For each column of the latest frame of the backward pass.

  double *log_alpha;       // In the slots of checkpoints.h.
  double *occupancy;       // At two times.
  float *column_outputs;   // For each frame of a segment.
  double total_occupancy;  // One, but for rounding.
} chl_cpu_numerator;

// The workspace of all the numerators, or SIZE_MAX. A sequence's share is also enough for
// reference.h at the shortest interval.
size_t chl_numerator_doubles(const chl_batch_shape *shape, int32_t interval);

// Sets up `n` and returns the log-probability. `frames` is from chl_sequence_frames.
double chl_numerator_forward(chl_cpu_numerator *n, const chl_numerator_context *context,
                             int32_t sequence, int32_t frames);

// If the log-probability was finite, call this for each frame, last first. It fills `posteriors`.
void chl_numerator_backward_frame(chl_cpu_numerator *n, int32_t t);

#endif
