#include "loss/cuda/strategy.h"

#include "base/macros.h"
#include "gpu/stream.h"

size_t chl_cuda_arrays_extend(chl_cuda_arrays *arrays, size_t size) {
  const size_t offset = CHL_ROUND_UP(arrays->bytes.size, 128);
  if (arrays->status == CHL_OK)
    arrays->status = chl_vec_resize_zeroed(&arrays->bytes, offset + size);
  return offset;
}

size_t chl_cuda_arrays_append(chl_cuda_arrays *arrays, const void *items, size_t size) {
  const size_t offset = chl_cuda_arrays_extend(arrays, size);
  if (arrays->status == CHL_OK && size > 0) memcpy(arrays->bytes.data + offset, items, size);
  return offset;
}

chl_status chl_cuda_arrays_upload(chl_gpu_buffer *out, const chl_cuda_arrays *arrays,
                                  const chl_cuda_device *device) {
  CHL_TRY(arrays->status);
  CHL_TRY(chl_gpu_reserve(out, &device->gpu, "denominator:graph", arrays->bytes.size));
  CHL_TRY(chl_gpu_upload(out->data, arrays->bytes.data, arrays->bytes.size, device->stream));
  return chl_gpu_stream_finish(device->stream);
}
