#include "base/tensor.h"

#include <math.h>
#include <string.h>

static float from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static uint32_t to_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static uint32_t shift_rounding(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

// A float16 has a sign, 5 bits of exponent biased by 15, and 10 bits of fraction.
static float from_float16(uint32_t half) {
  const uint32_t exponent = half >> 10 & 31, fraction = half & 1023;
  const float magnitude = exponent == 0    ? (float)fraction * 0x1p-24f
                          : exponent == 31 ? from_bits(0x7f800000 | fraction << 13)
                                           : from_bits((exponent + 112) << 23 | fraction << 13);
  return half & 0x8000 ? -magnitude : magnitude;
}

static uint32_t to_float16(float value) {
  const uint32_t sign = to_bits(value) >> 16 & 0x8000;
  const float magnitude = fabsf(value);
  if (isnan(value)) return sign | 0x7e00;
  if (magnitude >= 65520) return sign | 0x7c00;
  if (magnitude < 0x1p-14f) return sign | (uint32_t)lrintf(magnitude * 0x1p24f);
  return sign | shift_rounding(to_bits(magnitude) - (112U << 23), 13);
}

float chl_element_get(const void *row, int32_t type, size_t index) {
  if (type == CHL_FLOAT32) return ((const float *)row)[index];
  const uint32_t half = ((const uint16_t *)row)[index];
  return type == CHL_BFLOAT16 ? from_bits(half << 16) : from_float16(half);
}

void chl_element_set(void *row, int32_t type, size_t index, float value) {
  if (type == CHL_FLOAT32) {
    ((float *)row)[index] = value;
  } else if (type == CHL_BFLOAT16) {
    ((uint16_t *)row)[index] = isnan(value) ? 0x7fc0 : (uint16_t)shift_rounding(to_bits(value), 16);
  } else {
    ((uint16_t *)row)[index] = (uint16_t)to_float16(value);
  }
}
