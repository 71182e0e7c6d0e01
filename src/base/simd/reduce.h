// Reductions across the lanes of a vector.
#ifndef CHL_BASE_SIMD_REDUCE_H
#define CHL_BASE_SIMD_REDUCE_H

#include <stdbool.h>

#include "base/simd/vector.h"

INLINE bool any_lane(bits mask) {
#if WIDTH == 16
  return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(X86)
  return X86(movemask_ps)((vec)mask) != 0;
#else
  return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
#endif
}

INLINE float sum_lanes(vec v) {
  typedef float quad __attribute__((vector_size(16)));
  quad sum = {v[0], v[1], v[2], v[3]};
  UNROLLED_FOR (i, WIDTH / 4) {
    if (i > 0) sum += (quad){v[4 * i], v[4 * i + 1], v[4 * i + 2], v[4 * i + 3]};
  }
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

#endif
