// A numerator of any form and with any outputs, in scalar code.
#ifndef CHL_LOSS_CPU_LOG_NUMERATOR_H
#define CHL_LOSS_CPU_LOG_NUMERATOR_H

#include "loss/cpu/log_table.h"
#include "loss/cpu/numerator_task.h"

typedef struct {
  const chl_numerator_task *task;
  const chl_log_table *log_table;
  int32_t interval;

  double *log_alpha;       // In the slots of checkpoints.h.
  double *occupancy;       // At two times.
  float *column_outputs;   // For each frame of a segment.
  double total_occupancy;  // One, but for rounding.
} chl_log_numerator;

// As in numerator.h. The first three fields must be set.
double chl_log_numerator_forward(chl_log_numerator *n);
void chl_log_numerator_backward_frame(chl_log_numerator *n, int32_t t);

#endif
