// Where a forward pass keeps its alphas.
//
// Times are cut into segments of `interval` frames. The alphas at a segment's start are kept to the
// end; the others share one set of slots, which the forward pass leaves holding the last segment's.
// The backward pass recomputes each earlier segment as it gets there. With an interval of all the
// frames nothing is recomputed, and with any other the forward pass is at most run twice.
#ifndef CHL_LOSS_CHECKPOINTS_H
#define CHL_LOSS_CHECKPOINTS_H

#include <math.h>
#include <stdint.h>

#include "gpu/portable.h"

// The interval that needs the fewest slots.
CHL_PORTABLE int32_t chl_shortest_interval(int32_t frames) {
  return (int32_t)ceil(sqrt((double)frames));
}

// For the times 0 to `frames`.
CHL_PORTABLE int64_t chl_alpha_slots(int32_t frames, int32_t interval) {
  return (int64_t)interval + frames / interval;
}

CHL_PORTABLE int64_t chl_alpha_slot(int32_t t, int32_t interval) {
  const int32_t offset = t % interval;
  return offset != 0 ? offset - 1 : (int64_t)interval - 1 + t / interval;
}

// The first frame of the segment that holds `frame`.
CHL_PORTABLE int32_t chl_segment_begin(int32_t frame, int32_t interval) {
  return frame - frame % interval;
}

#endif
