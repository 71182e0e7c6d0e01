#include "gpu/device.h"

#include "gpu/timed_ranges.h"

// Values of CUdevice_attribute.
enum {
  MULTIPROCESSOR_COUNT = 16,
  COMPUTE_CAPABILITY_MAJOR = 75,
  COMPUTE_CAPABILITY_MINOR = 76,
  COOPERATIVE_LAUNCH = 95,
  MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
};

chl_status chl_gpu_count(int32_t *out) {
  *out = 0;
  CHL_TRY(chl_cu_load());
  CHL_TRY(CHL_CU(cuDeviceGetCount, out));
  if (*out > 0) return CHL_OK;
  return chl_fail(CHL_DEVICE, "the NVIDIA driver lists no GPU; check CUDA_VISIBLE_DEVICES");
}

static chl_status read_attribute(int *out, const chl_gpu *gpu, int attribute) {
  return CHL_CU(cuDeviceGetAttribute, out, attribute, gpu->handle);
}

static chl_status describe(chl_gpu *gpu) {
  int major, minor, cooperative;
  CHL_TRY(CHL_CU(cuDeviceGet, &gpu->handle, gpu->ordinal));
  CHL_TRY(CHL_CU(cuDeviceGetName, gpu->name, sizeof gpu->name - 1, gpu->handle));
  CHL_TRY(read_attribute(&major, gpu, COMPUTE_CAPABILITY_MAJOR));
  CHL_TRY(read_attribute(&minor, gpu, COMPUTE_CAPABILITY_MINOR));
  CHL_TRY(read_attribute(&gpu->multiprocessors, gpu, MULTIPROCESSOR_COUNT));
  CHL_TRY(read_attribute(&gpu->shared_per_block, gpu, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  CHL_TRY(read_attribute(&cooperative, gpu, COOPERATIVE_LAUNCH));
  gpu->architecture = 10 * major + minor;
  gpu->has_cooperative_launch = cooperative != 0;
  return CHL_OK;
}

chl_status chl_gpu_open(chl_gpu *out, int32_t ordinal) {
  *out = (chl_gpu){0};
  int32_t count;
  CHL_TRY(chl_gpu_count(&count));
  if (ordinal < 0 || ordinal >= count) {
    return chl_fail(CHL_DEVICE, "there is no GPU %d: CUDA sees %d, numbered from 0", ordinal,
                    count);
  }
  chl_gpu gpu = {.ordinal = ordinal};
  CHL_TRY(chl_context(describe(&gpu), "GPU %d", ordinal));
  CHL_TRY(chl_context(CHL_CU(cuDevicePrimaryCtxRetain, &gpu.context, gpu.handle),
                      "GPU %d is full, broken, or reserved by another process", ordinal));
  *out = gpu;
  return CHL_OK;
}

void chl_gpu_close(chl_gpu *gpu) {
  if (gpu->context != NULL) {
    chl_gpu_timeline_flush();  // Its events may die with the context.
    chl_cu.cuDevicePrimaryCtxRelease_v2(gpu->handle);
  }
  *gpu = (chl_gpu){0};
}

chl_status chl_gpu_enter(const chl_gpu *gpu) { return CHL_CU(cuCtxPushCurrent_v2, gpu->context); }

void chl_gpu_leave(void) {
  chl_gpu_context left;
  chl_cu.cuCtxPopCurrent_v2(&left);
}
