// One sequence's numerator.
#ifndef CHL_LOSS_CPU_NUMERATOR_H
#define CHL_LOSS_CPU_NUMERATOR_H

#include "loss/cpu/log_table.h"
#include "loss/packed.h"

typedef struct {
  float output, posterior;
} chl_column_cell;

typedef struct {
  chl_numerator graph;
  int32_t frames;
  // In its share of the cells. The first and last are laid out by chl_frame_span.
  double *log_alpha, *occupancy;
  chl_column_cell *columns;
} chl_cpu_numerator;

// `frames` is from chl_sequence_frames, and `cells` are those of the whole minibatch.
chl_cpu_numerator chl_cpu_numerator_of(const chl_loss_call *call, int32_t sequence, int32_t frames,
                                       void *cells);

// Returns the log-probability.
double chl_numerator_forward(const chl_cpu_numerator *n, const chl_log_table *table,
                             const chl_tensor *outputs, int32_t sequence);

// Fills in the columns' posteriors, after a forward pass that gave a finite `log_prob`.
void chl_numerator_backward(const chl_cpu_numerator *n, double log_prob);

#endif
