// What rows.h does, for a block of one sequence. Its row is already an array over pdfs, so vectors
// run along the row. The arithmetic is the same, down to the order of the sums.
#ifndef CHL_LOSS_CPU_KERNELS_SINGLE_ROW_H
#define CHL_LOSS_CPU_KERNELS_SINGLE_ROW_H

#include "loss/cpu/kernels.h"
#include "loss/cpu/kernels/elements.h"
#include "loss/cpu/kernels/outputs.h"

INLINE vec load_outputs(const chl_lane_rows *rows, size_t pdf) {
  const size_t left = (size_t)rows->num_pdfs - pdf;
  return left < WIDTH ? load_elements(rows->of[0], rows->type, pdf, left)
                      : load_elements(rows->of[0], rows->type, pdf, WIDTH);
}

static void read_forward(float *x, chl_lanes *squares, chl_lanes *excess_squares,
                         const chl_lane_rows *outputs) {
  vec sum = {0}, excess_sum = {0};
  for (size_t pdf = 0; pdf < (size_t)outputs->num_pdfs; pdf += WIDTH) {
    const vec y = load_outputs(outputs, pdf), clamped = clamp(y), excess = y - clamped;
    store_elements(x, CHL_FLOAT32, pdf, WIDTH, exponential(clamped));
    UNROLLED_FOR (i, WIDTH) {
      sum = multiply_add(splat(y[i]), splat(y[i]), sum);
      excess_sum = multiply_add(splat(excess[i]), splat(excess[i]), excess_sum);
    }
  }
  *squares = (chl_lanes){{sum[0]}};
  *excess_squares = (chl_lanes){{excess_sum[0]}};
}

static void read_backward(float *x, float *posteriors, const chl_lane_rows *outputs,
                          const chl_loss_options *options) {
  const chl_loss_options penalties = *options;  // So that no store can change them.
  for (size_t pdf = 0; pdf < (size_t)outputs->num_pdfs; pdf += WIDTH) {
    const vec y = load_outputs(outputs, pdf);
    store_elements(x, CHL_FLOAT32, pdf, WIDTH, exponential(clamp(y)));
    store_elements(posteriors, CHL_FLOAT32, pdf, WIDTH, penalty_slope(y, &penalties));
  }
}

static void write_rows(const chl_lane_rows *out, const float *values, const chl_lanes *scale) {
  for (size_t pdf = 0; out->of[0] != NULL && pdf < (size_t)out->num_pdfs; pdf += WIDTH) {
    const size_t left = (size_t)out->num_pdfs - pdf;
    const vec v = scale->of[0] * load_elements(values, CHL_FLOAT32, pdf, WIDTH);
    if (left < WIDTH) {
      store_elements(out->of[0], out->type, pdf, left, v);
    } else {
      store_elements(out->of[0], out->type, pdf, WIDTH, v);
    }
  }
}

#endif
