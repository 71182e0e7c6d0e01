// Vectors of numbers mantissa * 2^exponent, as ctc/job.h describes. Mantissas stay between 2^-5 and
// 2^18. Zero has the exponent -FLT_MAX and any mantissa. No operation makes a denormal number.
#ifndef CHL_CTC_CPU_SCALED_H
#define CHL_CTC_CPU_SCALED_H

#include <float.h>

#include "base/simd/vector.h"

typedef struct {
  vec mantissa, exponent;
} scaled;

// Adding this to a float under 2^22 rounds it to an integer, in the low bits of the sum.
#define ROUNDER 0x1.8p23f

// 2^n for an integer n up to 127, but no less than 2^-90, which is negligible in every sum.
INLINE vec power_of_two(vec n) { return (vec)((bits)(at_least(n, -90) + (ROUNDER + 127)) << 23); }

INLINE scaled select_scaled(bits mask, scaled yes, scaled no) {
  return (scaled){(vec)choose(mask, (bits)yes.mantissa, (bits)no.mantissa),
                  (vec)choose(mask, (bits)yes.exponent, (bits)no.exponent)};
}

INLINE vec larger(vec a, vec b) {
#ifdef X86
  return X86(max_ps)(a, b);
#else
  return (vec)choose((bits)(a > b), (bits)a, (bits)b);
#endif
}

INLINE scaled add_scaled(scaled a, scaled b) {
  const vec top = larger(a.exponent, b.exponent);
  const vec share = b.mantissa * power_of_two(b.exponent - top);
  return (scaled){multiply_add(a.mantissa, power_of_two(a.exponent - top), share), top};
}

INLINE scaled multiply_scaled(scaled a, scaled b) {
  return (scaled){a.mantissa * b.mantissa, at_least(a.exponent + b.exponent, -FLT_MAX)};
}

// Brings the mantissa into [1, 2). A NaN stays one.
INLINE scaled normalised(scaled a) {
  const bits biased = (bits)a.mantissa & 0x7f800000;
  const vec shift = (vec)(biased >> 23 | (bits)splat(ROUNDER)) - (ROUNDER + 127);
  return (scaled){a.mantissa * (vec)(0x7f000000 - biased), a.exponent + shift};
}

// exp(y) = exp(r) * 2^n, where r = y - n ln 2 is under 0.35, and ln 2 is split in two so that the
// larger product is exact. Seven terms of Taylor's series leave an error of 5e-9. Where n is too
// large to be exact, the mantissa is 1.
INLINE scaled exp_scaled(vec y) {
  const vec n = multiply_add(y, splat(1.44269504f), splat(ROUNDER)) - ROUNDER;
  vec r = multiply_add(n, splat(2.12194440e-4f), multiply_add(n, splat(-0.693359375f), y));
  r = (vec)((bits)r & ~(bits)((vec)((bits)n & 0x7fffffff) >= 0x1p22f));
  static const float inverse_factorials[] = {1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, 0.5f, 1, 1};
  vec sum = splat(1 / 5040.f);
  UNROLLED_FOR (k, 7) sum = multiply_add(sum, r, splat(inverse_factorials[k]));
  return (scaled){sum, n};
}

// Zero below 2^-90, and no more than about 2^127.
INLINE vec exp_vector(vec y) {
  const scaled x = exp_scaled(y);
  const vec value = x.mantissa * power_of_two(at_most(x.exponent, 127));
  return (vec)((bits)value & ~(bits)(x.exponent < -90.f));
}

#endif
