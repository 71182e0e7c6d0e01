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

chl_status chl_cuda_try_cooperative(const chl_cuda_device *device, const chl_gpu_kernel *kernel,
                                    int32_t blocks, int32_t threads, void **arguments) {
  if (!device->gpu.has_cooperative_launch) {
    return chl_fail(CHL_LIMIT, "the GPU cannot launch cooperatively");
  }
  const chl_gpu_launch launch = {.grid = {(uint32_t)blocks},
                                 .block = {(uint32_t)threads},
                                 .shared_bytes = (uint32_t)device->gpu.shared_per_block,
                                 .cooperative = true,
                                 .stream = device->stream};
  const chl_status status = chl_gpu_run(kernel, &launch, arguments);
  if (status == CHL_DEVICE) {
    return chl_fail(CHL_LIMIT, "the driver refuses to run %d blocks together (%s)", blocks,
                    chl_error_message());
  }
  CHL_TRY(status);
  return chl_gpu_stream_finish(device->stream);
}

uint32_t chl_cuda_frame_blocks(const chl_cuda_device *device, const chl_gpu_pass *pass,
                               int32_t threads, int32_t frames_at_once) {
  const int32_t blocks = 4 * device->gpu.multiprocessors * (CHL_MAX_BLOCK_THREADS / threads);
  const int32_t useful = CHL_DIVIDE_UP(pass->end - pass->begin, frames_at_once);
  return (uint32_t)CHL_MIN(CHL_DIVIDE_UP(blocks, pass->num_sequences), useful);
}
