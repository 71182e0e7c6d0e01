// The reference back end's work on one sequence. It cannot underflow, so the CPU back end also uses
// it for the rare sequence whose denominator does not fit the range of floats.
#ifndef CHL_LOSS_REFERENCE_H
#define CHL_LOSS_REFERENCE_H

#include "loss/backend.h"

typedef struct {
  int32_t interval;     // Of the checkpoints; see checkpoints.h.
  double *denominator;  // chl_reference_doubles of them.
  double *numerator;    // The sequence's cells for two times more than chl_alpha_slots.
} chl_reference_memory;

size_t chl_reference_doubles(const chl_den_graph *graph, int32_t frames, int32_t interval);

// Writes the result and the derivatives of sequence `index`. It fails only if it is interrupted.
CHL_MUST_USE chl_status chl_reference_sequence(const chl_den_graph *graph, const chl_loss_job *job,
                                               int32_t index, const chl_reference_memory *memory);

#endif
