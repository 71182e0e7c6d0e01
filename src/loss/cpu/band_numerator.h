// A cyclic numerator in vector code, with a state to a lane.
//
// States are numbered breadth first, so in the graph of a transcript each arc joins near
// neighbours: the transition matrix is banded. A "tile" is a vector's worth of consecutive states.
// Its incoming arcs are stored as "diagonals", each with at most one arc for each lane, and all
// from the same distance back, so that one unaligned load fetches the sources. The diagonals of a
// "bundle" share each lane's pdf, so that one exponential serves them all. CTC needs one bundle a
// tile, and the chain topology two. Any graph has this form; one that is far from banded just has
// emptier diagonals.
#ifndef CHL_LOSS_CPU_BAND_NUMERATOR_H
#define CHL_LOSS_CPU_BAND_NUMERATOR_H

#include <stdbool.h>

#include "loss/cpu/numerator_task.h"

// The states from `first` to `last`, inclusive.
typedef struct {
  int64_t first, last;
} chl_state_range;

typedef struct {
  const chl_numerator_task *task;
  int32_t interval, num_tiles;
  int32_t reach_ahead, reach_back;  // The most that an arc raises, and lowers, a state's number.

  int32_t *tile_bundles;  // The first bundle of each tile, and then the end.
  struct chl_bundle *bundles;
  float *weights;    // For each diagonal, a vector of mantissas and one of exponents.
  int32_t *offsets;  // For each diagonal, a source's number less its destination's.

  float *mantissas, *exponents;  // Of the alphas, in the slots of checkpoints.h.
  float *occupancy;              // At two times.
  chl_state_range occupied;
  float total_occupancy;  // One, but for rounding.
} chl_band_numerator;

// As in numerator.h.
typedef struct {
  // Returns false, with no result, if the graph's diagonals do not fit the task's memory or its
  // scores are too large. That depends on nothing but the sequence itself.
  bool (*forward)(double *log_prob, chl_band_numerator *n, const chl_numerator_task *task);
  void (*backward_frame)(chl_band_numerator *n, int32_t t);
} chl_band_kernels;

#endif
