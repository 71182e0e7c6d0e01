// Access to a tensor in device memory, whatever its element type.
#ifndef CHL_GPU_ELEMENTS_CUH
#define CHL_GPU_ELEMENTS_CUH

#include "chainlat/loss.h"
#include "gpu/primitives.cuh"

DEVICE int64_t row_start(const chl_tensor &tensor, int32_t sequence, int32_t frame) {
  return sequence * tensor.sequence_stride + frame * tensor.frame_stride;
}

// For the two 16-bit types, in the low half of `bits`.
DEVICE float from_half_bits(const chl_tensor &tensor, uint32_t bits) {
  return tensor.type == CHL_FLOAT16 ? from_float16(static_cast<uint16_t>(bits))
                                    : __uint_as_float(bits << 16);
}

DEVICE float load_element(const chl_tensor &tensor, int64_t index) {
  if (tensor.type == CHL_FLOAT32) return static_cast<const float *>(tensor.data)[index];
  return from_half_bits(tensor, static_cast<const uint16_t *>(tensor.data)[index]);
}

// `value` must not be a NaN.
DEVICE uint32_t to_half_bits(const chl_tensor &tensor, float value) {
  const uint32_t bits = __float_as_uint(value);
  return tensor.type == CHL_FLOAT16 ? to_float16(value) : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

DEVICE void store_element(const chl_tensor &tensor, int64_t index, float value) {
  if (tensor.type == CHL_FLOAT32) {
    static_cast<float *>(tensor.data)[index] = value;
  } else {
    static_cast<uint16_t *>(tensor.data)[index] =
        static_cast<uint16_t>(to_half_bits(tensor, value));
  }
}

#endif
