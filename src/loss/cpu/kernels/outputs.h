// The functions of network outputs that the loss needs.
#ifndef CHL_LOSS_CPU_KERNELS_OUTPUTS_H
#define CHL_LOSS_CPU_KERNELS_OUTPUTS_H

#include <float.h>

#include "base/macros.h"
#include "base/simd/elements.h"
#include "base/simd/scaled.h"
#include "loss/cpu/kernel_types.h"
#include "loss/sequence.h"

INLINE vec clamp(vec y) { return at_most(at_least(y, -CHL_OUTPUT_LIMIT), CHL_OUTPUT_LIMIT); }

// `count` elements of one lane's derivative, which has this `type`, from their posteriors.
INLINE void write_elements(const chl_write_step *step, int32_t type, size_t lane, size_t pdf,
                           size_t count, vec posteriors) {
  const void *outputs = step->outputs.of[lane];
  if (outputs != NULL) {
    prefetch_row(outputs, step->outputs.type, pdf);
    const vec y = load_elements(outputs, step->outputs.type, pdf, count);
    posteriors += multiply_add(y - clamp(y), splat(step->options.out_of_range_regularize),
                               y * step->options.l2_regularize);
  }
  store_elements(step->derivative.of[lane], type, pdf, count, step->scale.of[lane] * posteriors);
}

// 2^power * exp(y), which must be a normal float, with a relative error below 3e-7.
//
// With n the integer nearest y / log 2, exp(y) = 2^n * exp(f) and |f| <= log(2) / 2. A polynomial
// gives exp(f), and n is added to its exponent.
INLINE vec exponential(vec y, int power) {
  // Floats of this size are whole numbers, so the sum is rounded and ends in n + power.
  const float rounder = 0x1.8p23f + (float)power;
  const vec rounded = multiply_add(y, splat(1.44269504f), splat(rounder));
  const vec n = rounded - rounder;
  // log 2 in two parts, the first so short that its product with n is exact.
  const vec f = multiply_add(n, splat(2.12194440e-4f), multiply_add(n, splat(-0.693359375f), y));
  vec p = multiply_add(splat(0.00829028866f), f, splat(0.0418981185f));
  p = multiply_add(p, f, splat(0.166676377f));
  p = multiply_add(p, f, splat(0.499991481f));
  p = multiply_add(p, f, splat(0.999999706f));
  p = multiply_add(p, f, splat(1));
  return (vec)((bits)p + ((bits)rounded << 23));
}

// How a frame's outputs become x: as in `read`, or if `shifted` as in `read_shifted`.
typedef struct {
  bool shifted;
  float limit;
} reading;

// Leaves in *excess what the clamp cut off.
INLINE vec emission(vec *excess, vec y, vec shift, reading how) {
  const vec clamped = at_most(at_least(y, -how.limit), how.limit);
  *excess = y - clamped;
  if (!how.shifted) return exponential(clamped, 0);
  // With 2^CHL_PEAK_EXPONENT, exp(-126) is just above the smallest normal float.
  return exponential(at_least(clamped - shift, -126), CHL_PEAK_EXPONENT);
}

INLINE float largest_output(const void *row, int32_t type, size_t count) {
  enum { CHAINS = 4 };  // So that their latencies overlap.
  float largest = -FLT_MAX;
  if (count < WIDTH) {
    for (size_t i = 0; i < count; i++) largest = CHL_MAX(chl_element_get(row, type, i), largest);
    return largest;
  }
  vec most[CHAINS];
  UNROLLED_FOR (c, CHAINS) most[c] = splat(largest);
  for (size_t i = 0; i < count; i += (size_t)CHAINS * WIDTH) {
    UNROLLED_FOR (c, CHAINS) {
      const vec y = load_elements(row, type, CHL_MIN(i + c * WIDTH, count - WIDTH), WIDTH);
      most[c] = larger(y, most[c]);
    }
  }
  const vec all = larger(larger(most[0], most[1]), larger(most[2], most[3]));
  UNROLLED_FOR (i, WIDTH) largest = CHL_MAX(all[i], largest);
  return largest;
}

// They are whole numbers, so that subtracting one from a log-softmax output is exact.
static chl_lanes find_shifts(const chl_lane_rows *rows, float limit) {
  const size_t count = (size_t)rows->num_pdfs;
  chl_lanes shifts = {0};
  for (size_t lane = 0; lane < LANES; lane++) {
    const float largest = rows->type == CHL_FLOAT32
                              ? largest_output(rows->of[lane], CHL_FLOAT32, count)
                              : largest_output(rows->of[lane], rows->type, count);
    shifts.of[lane] = ceilf(CHL_MIN(CHL_MAX(largest, -limit), limit));
  }
  return shifts;
}

#endif
