// Reads a frame whose outputs may have any size. It needs copy_rows, of rows.h or single_row.h.
#ifndef CHL_LOSS_CPU_KERNELS_SHIFTED_ROWS_H
#define CHL_LOSS_CPU_KERNELS_SHIFTED_ROWS_H

#include <float.h>

#include "loss/cpu/kernels/outputs.h"

// With 2^CHL_PEAK_EXPONENT, its exponential is just above the smallest normal float.
#define LOWEST_SHIFTED_OUTPUT (-126.0f)

// The shift is a whole number, so that subtracting it from a log-softmax output is exact.
static chl_output_sums read_shifted(float *x, const chl_lane_rows *outputs, float limit) {
  const size_t count = (size_t)outputs->num_pdfs * LANES;
  chl_output_sums sums = {0};
  copy_rows(x, outputs);
  for (size_t lane = 0; lane < LANES; lane += WIDTH) {
    vec sum = {0}, excess_sum = {0}, largest = splat(-FLT_MAX);
    for (size_t i = lane; i < count; i += LANES) {
      const vec y = load(x + i), clamped = at_most(at_least(y, -limit), limit);
      sum = multiply_add(y, y, sum);
      excess_sum = multiply_add(y - clamped, y - clamped, excess_sum);
      largest = (vec)choose((bits)(clamped > largest), (bits)clamped, (bits)largest);
      store(x + i, clamped);
    }
    store(sums.squares.of + lane, sum);
    store(sums.excess_squares.of + lane, excess_sum);
    UNROLLED_FOR (i, WIDTH) largest[i] = ceilf(largest[i]);
    store(sums.shift.of + lane, largest);
    for (size_t i = lane; i < count; i += LANES) {
      const vec shifted = at_least(load(x + i) - largest, LOWEST_SHIFTED_OUTPUT);
      store(x + i, exponential(shifted, CHL_PEAK_EXPONENT));
    }
  }
  return sums;
}

#endif
