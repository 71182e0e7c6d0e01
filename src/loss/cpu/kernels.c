// The kernels for one instruction set and one number of lanes. Compiled as it is, this file gives
// portable ones for four lanes; kernels.cmake compiles it again for each of the others.

#include "loss/cpu/kernels/arc_steps.h"
#include "loss/cpu/kernels/matrix_steps.h"
#if LANES == 1
#include "loss/cpu/kernels/single_row.h"
#else
#include "loss/cpu/kernels/rows.h"
#endif

static chl_output_sums read_clamped(float *x, const chl_lane_rows *outputs) {
  return read_rows(x, outputs, (chl_lanes){0}, (reading){false, CHL_OUTPUT_LIMIT});
}

static chl_output_sums read_shifted(float *x, const chl_lane_rows *outputs, float limit) {
  return read_rows(x, outputs, find_shifts(outputs, limit), (reading){true, limit});
}

static chl_lanes forward(const chl_forward_step *step) {
  return step->plan->by_arcs ? forward_by_arcs(step) : forward_by_matrix(step);
}

static chl_backward_sums backward(const chl_backward_step *step) {
  return step->plan->by_arcs ? backward_by_arcs(step) : backward_by_matrix(step);
}

const chl_cpu_kernels WITH_LANES(WITH_ISA(chl)) = {
    LANES, read_clamped, read_shifted, sum_array, write_rows, keep, restore, forward, backward,
};
