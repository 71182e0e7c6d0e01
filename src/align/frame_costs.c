#include "align/frame_costs.h"

#include "base/macros.h"

chl_status chl_align_costs_prepare(chl_align_costs *costs) {
  const chl_outputs *outputs = &costs->outputs;
  CHL_TRY(chl_outputs_check_values(outputs, 0));
  CHL_TRY(chl_vec_resize(&costs->best, (size_t)outputs->frames));
  costs->filler.size = 0;
  CHL_TRY(chl_vec_resize_zeroed(&costs->filler, (size_t)outputs->frames));
  costs->best_total = 0;
  for (int32_t frame = 0; frame < outputs->frames; frame++) {
    const float *values = chl_outputs_frame(outputs, frame);
    const float best = chl_highest_output(values, outputs->columns);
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
