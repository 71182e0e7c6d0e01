// What rows.h does, for a block of one sequence. Its row is already an array over pdfs, so vectors
// run along the row. The arithmetic is the same, down to the order of the sums.
#ifndef CHL_LOSS_CPU_KERNELS_SINGLE_ROW_H
#define CHL_LOSS_CPU_KERNELS_SINGLE_ROW_H

#include "base/simd/elements.h"
#include "loss/cpu/kernel_types.h"
#include "loss/cpu/kernels/outputs.h"

INLINE vec load_outputs(const chl_lane_rows *rows, size_t pdf) {
  const size_t left = (size_t)rows->num_pdfs - pdf;
  return left < WIDTH ? load_elements(rows->of[0], rows->type, pdf, left)
                      : load_elements(rows->of[0], rows->type, pdf, WIDTH);
}

INLINE chl_output_sums read_rows(float *x, const chl_lane_rows *outputs, chl_lanes shift,
                                 reading how) {
  vec sum = {0}, excess_sum = {0};
  for (size_t pdf = 0; pdf < (size_t)outputs->num_pdfs; pdf += WIDTH) {
    const vec y = load_outputs(outputs, pdf);
    vec excess;
    store_elements(x, CHL_FLOAT32, pdf, WIDTH, emission(&excess, y, splat(shift.of[0]), how));
    UNROLLED_FOR (i, WIDTH) {
      sum = multiply_add(splat(y[i]), splat(y[i]), sum);
      excess_sum = multiply_add(splat(excess[i]), splat(excess[i]), excess_sum);
    }
  }
  return (chl_output_sums){
      .squares = {{sum[0]}}, .excess_squares = {{excess_sum[0]}}, .shift = shift};
}

static void write_rows(const chl_write_step *step) {
  const chl_lane_rows *out = &step->derivative;
  for (size_t pdf = 0; pdf < (size_t)out->num_pdfs; pdf += WIDTH) {
    const size_t left = (size_t)out->num_pdfs - pdf;
    const vec posteriors = load_elements(step->posteriors, CHL_FLOAT32, pdf, WIDTH);
    store_elements(step->posteriors, CHL_FLOAT32, pdf, WIDTH, splat(0));
    if (out->of[0] == NULL) continue;
    if (left < WIDTH) {
      write_elements(step, out->type, 0, pdf, left, posteriors);
    } else {
      write_elements(step, out->type, 0, pdf, WIDTH, posteriors);
    }
  }
}

#endif
