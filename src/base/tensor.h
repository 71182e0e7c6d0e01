// Plain access to a tensor in host memory, whatever its element type.
#ifndef CHL_BASE_TENSOR_H
#define CHL_BASE_TENSOR_H

#include "chainlat/loss.h"

static inline size_t chl_element_size(int32_t type) { return type == CHL_FLOAT32 ? 4 : 2; }

static inline void *chl_tensor_row(const chl_tensor *tensor, int32_t sequence, int32_t frame) {
  const int64_t index = sequence * tensor->sequence_stride + frame * tensor->frame_stride;
  return (char *)tensor->data + index * (int64_t)chl_element_size(tensor->type);
}

float chl_element_get(const void *row, int32_t type, size_t index);
// Rounds to nearest, ties to even.
void chl_element_set(void *row, int32_t type, size_t index, float value);

#endif
