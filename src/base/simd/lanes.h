// Vector operations that treat lanes differently: gathers, the ends of rows, and reductions.
#ifndef CHL_BASE_SIMD_LANES_H
#define CHL_BASE_SIMD_LANES_H

#include <stdbool.h>

#include "base/simd/elements.h"

// A list of array[index[k]] for each lane k.
#define FOUR_LANES(array, index) \
  (array)[(index)[0]], (array)[(index)[1]], (array)[(index)[2]], (array)[(index)[3]]
#define EIGHT_LANES(array, index) FOUR_LANES(array, index), FOUR_LANES(array, (index) + 4)
#if WIDTH == 4
#define EACH_LANE FOUR_LANES
#elif WIDTH == 8
#define EACH_LANE EIGHT_LANES
#else
#define EACH_LANE(array, index) EIGHT_LANES(array, index), EIGHT_LANES(array, (index) + 8)
#endif

// The row's elements at a vector of indices.
INLINE vec gather(const void *row, int32_t type, const int32_t *indices) {
  if (type == CHL_FLOAT32) return (vec){EACH_LANE((const float *)row, indices)};
  const halves elements = {EACH_LANE((const uint16_t *)row, indices)};
  return load_elements(&elements, type, 0, WIDTH);
}

// As load_elements and store_elements, for a count under WIDTH. Masks save calls of memcpy.
INLINE vec load_last(const void *row, int32_t type, size_t index, size_t count) {
#if WIDTH == 16
  if (type == CHL_FLOAT32) {
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), (const float *)row + index);
  }
#endif
  return load_elements(row, type, index, count);
}

INLINE void store_last(void *row, int32_t type, size_t index, size_t count, vec v) {
#if WIDTH == 16
  if (type == CHL_FLOAT32) {
    _mm512_mask_storeu_ps((float *)row + index, (__mmask16)((1U << count) - 1), v);
    return;
  }
#endif
  store_elements(row, type, index, count, v);
}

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
