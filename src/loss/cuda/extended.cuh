// Probabilities that cannot underflow: a float with an exponent of its own. Unlike
// log-probabilities they keep a float's relative precision however small they get, and a sum takes
// no logarithm.
//
// The exponent is a whole number, held in a float so that it cannot wrap around. Sums and products
// let the mantissa drift from 1, so a value is normalised before it is stored.
#ifndef CHL_LOSS_CUDA_EXTENDED_CUH
#define CHL_LOSS_CUDA_EXTENDED_CUH

#include <math.h>

#include "gpu/warp.cuh"
#include "loss/cuda/job.h"

using Extended = chl_extended;

// Its exponent is below that of any other value, so that it never decides the exponent of a sum.
DEVICE Extended extended_zero() { return {0, -1e30f}; }

// Brings a mantissa that is a normal number to [1, 2).
DEVICE Extended normalised_positive(Extended v) {
  const uint32_t bits = __float_as_uint(v.mantissa);
  // Quicker than converting: 2^23 + n has the integer n in its low bits.
  const float shift = __uint_as_float((bits >> 23) + 0x4b000000) - (0x1p23f + 127);
  return {__uint_as_float((bits & 0x7fffff) | 0x3f800000), v.exponent + shift};
}

DEVICE Extended normalised(Extended v) {
  return v.mantissa >= 0x1p-126f ? normalised_positive(v) : extended_zero();
}

// `probability` may be denormal.
DEVICE Extended extended(float probability) { return normalised({probability * 0x1p24f, -24}); }

// exp(y), to a float's precision: the product with log2(e) is split before it is rounded. A NaN
// or an infinity gives zero, which keeps it from spreading; the sums of squares catch it.
DEVICE Extended extended_exp(float y) {
  constexpr float LOG2_E = 1.44269502f, LOG2_E_REST = 1.92596299e-8f;
  const float whole = rintf(y * LOG2_E), rest = fmaf(y, LOG2_E_REST, fmaf(y, LOG2_E, -whole));
  if (!(fabsf(y) < 1e28f)) return extended_zero();
  return {quick_exp2(fminf(fmaxf(rest, -1), 1)), whole};
}

// v / 2^exponent.
DEVICE float to_float(Extended v, float exponent) {
  return v.mantissa * quick_exp2(v.exponent - exponent);
}

DEVICE double natural_log(Extended v) {
  return log(static_cast<double>(v.mantissa)) + 0.6931471805599453 * v.exponent;
}

DEVICE Extended operator*(Extended a, Extended b) {
  return {a.mantissa * b.mantissa, a.exponent + b.exponent};
}

// The intrinsics keep the compiler from fusing one product, so a + b has the bits of b + a.
DEVICE Extended operator+(Extended a, Extended b) {
  const float top = fmaxf(a.exponent, b.exponent);
  return {__fadd_rn(to_float(a, top), to_float(b, top)), top};
}

DEVICE Extended reciprocal(Extended v) { return {1 / v.mantissa, -v.exponent}; }

DEVICE Extended exchange(Extended v, int lane_mask) {
  return {exchange(v.mantissa, lane_mask), exchange(v.exponent, lane_mask)};
}

// Every thread gets the sum over the block. `room` is shared memory for a value from each warp.
DEVICE Extended block_sum(Extended value, Extended *room) {
  value = warp_sum(value);
  __syncthreads();
  if (lane_index() == 0) room[warp_index()] = value;
  __syncthreads();
  return warp_sum(lane_index() < num_warps() ? room[lane_index()] : extended_zero());
}

#endif
