// What both ways of computing a sequence's numerator are given.
#ifndef CHL_LOSS_CPU_NUMERATOR_TASK_H
#define CHL_LOSS_CPU_NUMERATOR_TASK_H

#include "loss/packed.h"

// A sequence has its cells for this many times beyond the slots of checkpoints.h.
enum { CHL_SPARE_TIMES = 36 };

// The backward pass skips states with less occupancy than this, as most of a long utterance's are.
// It only divides occupancy among arcs, so no posterior changes by more than the amount skipped,
// which is far below rounding.
#define CHL_NEGLIGIBLE_OCCUPANCY 1e-15f

typedef struct {
  chl_numerator graph;
  const chl_tensor *outputs;
  int32_t sequence, frames;
  // For each column of the backward pass's latest frame. They take the start of the cells.
  float *posteriors;
  double *memory;  // The rest of the cells.
} chl_numerator_task;

#endif
