#include "align/frame_costs.h"

#include "base/macros.h"

// Four running maxima, since one would make each comparison wait for the last.
static float highest(const float *values, int32_t count) {
  float high[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  int32_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int lane = 0; lane < 4; lane++) high[lane] = CHL_MAX(high[lane], values[i + lane]);
  }
  for (; i < count; i++) high[0] = CHL_MAX(high[0], values[i]);
  return fmaxf(fmaxf(high[0], high[1]), fmaxf(high[2], high[3]));
}

chl_status chl_align_costs_prepare(chl_align_costs *costs) {
  const chl_outputs *outputs = &costs->outputs;
  CHL_TRY(chl_outputs_check_values(outputs, 0));
  CHL_TRY(chl_vec_resize(&costs->best, (size_t)outputs->frames));
  costs->filler.size = 0;
  CHL_TRY(chl_vec_resize_zeroed(&costs->filler, (size_t)outputs->frames));
  costs->best_total = 0;
  for (int32_t frame = 0; frame < outputs->frames; frame++) {
    const float *values = chl_outputs_frame(outputs, frame);
    const float best = highest(values, outputs->columns);
    if (best == -INFINITY) {
      return chl_fail(CHL_INVALID, "every output of frame %d is minus infinity", frame);
    }
    costs->best.data[frame] = best;
    costs->best_total += costs->scale * best;
  }
  return CHL_OK;
}

void chl_align_costs_clear(chl_align_costs *costs) {
  chl_vec_clear(&costs->best);
  chl_vec_clear(&costs->filler);
}
