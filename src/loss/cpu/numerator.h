// One sequence's numerator. Its backward pass goes a frame at a time, beside the denominator's, so
// that only one frame's posteriors are kept.
#ifndef CHL_LOSS_CPU_NUMERATOR_H
#define CHL_LOSS_CPU_NUMERATOR_H

#include "base/simd/isa.h"
#include "loss/backend.h"
#include "loss/cpu/band_numerator.h"
#include "loss/cpu/log_numerator.h"

// What the numerators of a call share.
typedef struct {
  const chl_isa *isa;
  const chl_log_table *log_table;
  const chl_loss_job *job;
  double *cells;  // chl_numerator_doubles of them.
} chl_numerator_context;

// It points into itself, so it must not move.
typedef struct {
  chl_numerator_task task;
  const chl_band_kernels *band_kernels;  // NULL if it is computed in logarithms.
  union {
    chl_band_numerator band;
    chl_log_numerator log;
  };
} chl_cpu_numerator;

// The workspace of all the numerators, or SIZE_MAX. A task's memory is also enough for reference.h
// at the shortest interval.
size_t chl_numerator_doubles(const chl_batch_shape *shape, int32_t interval);

// Sets up `n` and returns the log-probability. `frames` is from chl_sequence_frames.
double chl_numerator_forward(chl_cpu_numerator *n, const chl_numerator_context *context,
                             int32_t sequence, int32_t frames);

// If that was finite, call this for each frame, last first. It fills task.posteriors.
void chl_numerator_backward_frame(chl_cpu_numerator *n, int32_t t);

#endif
