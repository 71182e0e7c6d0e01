// A network's outputs as the costs that forced alignment adds up. A column costs what it scores
// below its frame's best, so costs are never negative, and need no normalised outputs.
#ifndef CHL_ALIGN_FRAME_COSTS_H
#define CHL_ALIGN_FRAME_COSTS_H

#include <math.h>

#include "align/align_graph.h"
#include "align/filler_rules.h"
#include "search/outputs.h"

typedef struct {
  chl_outputs outputs;
  double scale;
  chl_floats best;    // Each frame's highest output.
  double best_total;  // Scaled. A path scores this less its cost.
  // Zero until chl_price_filler sets them.
  float unit_cost;
  CHL_VEC(chl_filler_cost) filler;  // Each frame's.
} chl_align_costs;

// Fills in the rest from the first two fields. Fails with CHL_INVALID, naming the frame, if an
// output is NaN or plus infinity, or if all of a frame's are minus infinity.
CHL_MUST_USE chl_status chl_align_costs_prepare(chl_align_costs *costs);
void chl_align_costs_clear(chl_align_costs *costs);

// One frame of them.
typedef struct {
  const float *outputs;
  double best, scale, any_cost, pause_cost;
} chl_align_frame;

static inline chl_align_frame chl_align_frame_at(const chl_align_costs *costs, int32_t frame) {
  return (chl_align_frame){chl_outputs_frame(&costs->outputs, frame), costs->best.data[frame],
                           costs->scale, costs->filler.data[frame].any,
                           costs->filler.data[frame].pause};
}

static inline double chl_column_cost(const chl_align_frame *frame, int32_t column) {
  if (column >= 0) return frame->scale * (frame->best - frame->outputs[column]);
  if (column == CHL_ANY_COLUMN) return frame->any_cost;
  return column == CHL_PAUSE_COLUMN ? frame->pause_cost : INFINITY;
}

#endif
