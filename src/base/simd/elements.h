// Vector forms of chl_element_get and chl_element_set.
#ifndef CHL_BASE_SIMD_ELEMENTS_H
#define CHL_BASE_SIMD_ELEMENTS_H

#include "base/simd/vector.h"
#include "base/tensor.h"

INLINE bits widen(halves h) {
#if WIDTH == 16
  return (bits)_mm512_cvtepu16_epi32((__m256i)h);
#elif WIDTH == 8
  return (bits)_mm256_cvtepu16_epi32((__m128i)h);
#else
  return __builtin_convertvector(h, bits);
#endif
}

INLINE halves narrow(bits b) { return __builtin_convertvector(b, halves); }

// To nearest, ties to even.
INLINE bits shift_rounding(bits b, int shift) {
  return (b + ((1U << (shift - 1)) - 1) + (b >> shift & 1)) >> shift;
}

INLINE bits is_nan(vec v) { return (bits)(((bits)v & 0x7fffffff) > 0x7f800000); }

#if defined(ISA_avx2) && WIDTH == 4
INLINE vec from_float16(halves h) { return _mm_cvtph_ps((__m128i){(long long)h}); }
INLINE halves to_float16(vec v) { return (halves)_mm_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT)[0]; }
#elif defined(ISA_avx2)
INLINE vec from_float16(halves h) { return _mm256_cvtph_ps((__m128i)h); }
INLINE halves to_float16(vec v) { return (halves)_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT); }
#elif defined(ISA_avx512)
INLINE vec from_float16(halves h) { return _mm512_cvtph_ps((__m256i)h); }
INLINE halves to_float16(vec v) { return (halves)_mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT); }
#elif defined(ISA_neon)
INLINE vec from_float16(halves h) { return vcvt_f32_f16((float16x4_t)h); }
INLINE halves to_float16(vec v) { return (halves)vcvt_f16_f32(v); }
#else
// The exponents' biases differ by 112. A subnormal float16 is its fraction times 2^-24, which is
// what that fraction adds to 0.5 as a float.
INLINE vec from_float16(halves h) {
  const bits wide = widen(h), magnitude = wide & 0x7fff;
  const bits subnormal = (bits)((vec)(magnitude | (bits)splat(0.5f)) - 0.5f);
  const bits normal =
      ((magnitude << 13) + (112 << 23)) | ((bits)(magnitude >= 0x7c00) & 0x7f800000);
  return (vec)(choose((bits)(magnitude < 0x400), subnormal, normal) | (wide & 0x8000) << 16);
}

INLINE halves to_float16(vec v) {
  const vec magnitude = at_most((vec)((bits)v & 0x7fffffff), 0x1p16f);
  const bits subnormal = (bits)(magnitude + 0.5f) - (bits)splat(0.5f);
  const bits normal = shift_rounding((bits)magnitude - (112 << 23), 13);
  return narrow(choose((bits)(magnitude < 0x1p-14f), subnormal, normal) | (is_nan(v) & 0x200) |
                ((bits)v >> 16 & 0x8000));
}
#endif

// A block has too many rows for the processor's own prefetcher.
INLINE void prefetch_row(const void *row, int32_t type, size_t pdf) {
  const size_t offset = pdf * chl_element_size(type);
  if (offset % CACHE_LINE == 0) prefetch(row, offset + 6 * CACHE_LINE);
}

// Up to WIDTH elements from `index` on; the other lanes are zero.
INLINE vec load_elements(const void *row, int32_t type, size_t index, size_t count) {
  if (type == CHL_FLOAT32) {
    vec v = {0};
    memcpy(&v, (const float *)row + index, count * sizeof(float));
    return v;
  }
  halves h = {0};
  memcpy(&h, (const uint16_t *)row + index, count * sizeof(uint16_t));
  return type == CHL_BFLOAT16 ? (vec)(widen(h) << 16) : from_float16(h);
}

INLINE void store_elements(void *row, int32_t type, size_t index, size_t count, vec v) {
  if (type == CHL_FLOAT32) {
    memcpy((float *)row + index, &v, count * sizeof(float));
    return;
  }
  const halves h = type == CHL_BFLOAT16
                       ? narrow(choose(is_nan(v), (bits){0} + 0x7fc0, shift_rounding((bits)v, 16)))
                       : to_float16(v);
  memcpy((uint16_t *)row + index, &h, count * sizeof(uint16_t));
}

#endif
