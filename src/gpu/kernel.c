#include "gpu/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

// Values of CUfunction_attribute.
enum {
  MAX_THREADS_PER_BLOCK = 0,
  STATIC_SHARED_SIZE = 1,
  MAX_DYNAMIC_SHARED_SIZE = 8,
  PREFERRED_SHARED_PERCENT = 9,
};

// Machine code runs on later minor versions of its architecture; PTX on everything later.
static bool suits(const chl_gpu_image *image, const chl_gpu *gpu) {
  return image->architecture <= gpu->architecture &&
         (image->is_ptx || image->architecture / 10 == gpu->architecture / 10);
}

static chl_status load_embedded(chl_gpu_module *out, const chl_gpu_image **chosen,
                                const chl_gpu *gpu, const char *name, bool only_ptx) {
  if (chl_gpu_images[0].data == NULL) {
    return chl_fail(CHL_DEVICE, "this build has no GPU kernels; build again with nvcc on PATH");
  }
  const chl_gpu_image *refused = NULL;
  for (const chl_gpu_image *image = chl_gpu_images; image->data != NULL; image++) {
    if (strcmp(image->module, name) != 0) continue;
    if (!suits(image, gpu) || (only_ptx && !image->is_ptx)) continue;
    const chl_status status = CHL_CU(cuModuleLoadData, out, image->data);
    if (status == CHL_OK) *chosen = image;
    if (status != CHL_DEVICE) return status;
    refused = image;
  }
  if (refused == NULL) {
    return chl_fail(CHL_DEVICE,
                    "this build has no kernels for %s (sm_%d); build again with "
                    "-DCHAINLAT_CUDA_ARCHITECTURES=%d and a toolkit that knows it",
                    gpu->name, gpu->architecture, gpu->architecture);
  }
  return chl_fail(CHL_DEVICE,
                  "the driver, which is for CUDA %d.%d, refuses the kernels from CUDA %s (%s); "
                  "update it, or build again with a toolkit no newer than it",
                  chl_cu.version / 1000, chl_cu.version % 1000 / 10, refused->toolkit,
                  chl_error_message());
}

static chl_status load(chl_gpu_module *out, const chl_gpu_image **chosen, const chl_gpu *gpu,
                       const char *name) {
  const char *setting = secure_getenv("CHAINLAT_KERNELS");
  if (setting == NULL || *setting == '\0') return load_embedded(out, chosen, gpu, name, false);
  if (strcmp(setting, "ptx") == 0) return load_embedded(out, chosen, gpu, name, true);
  return chl_context(CHL_CU(cuModuleLoad, out, setting), "CHAINLAT_KERNELS=%s", setting);
}

chl_status chl_gpu_module_load(chl_gpu_module *out, const chl_gpu_image **chosen,
                               const chl_gpu *gpu, const char *name) {
  const chl_gpu_image *image = NULL;
  const chl_status status = load(out, &image, gpu, name);
  if (status != CHL_OK) *out = NULL;
  if (chosen != NULL) *chosen = image;
  return status;
}

void chl_gpu_module_free(chl_gpu_module module) {
  if (module != NULL) chl_cu.cuModuleUnload(module);
}

static chl_status prepare(chl_gpu_kernel *kernel, const chl_gpu *gpu) {
  chl_gpu_function function = kernel->function;
  int static_shared;
  CHL_TRY(CHL_CU(cuFuncGetAttribute, &kernel->max_threads, MAX_THREADS_PER_BLOCK, function));
  CHL_TRY(CHL_CU(cuFuncGetAttribute, &static_shared, STATIC_SHARED_SIZE, function));
  return CHL_CU(cuFuncSetAttribute, function, MAX_DYNAMIC_SHARED_SIZE,
                gpu->shared_per_block - static_shared);
}

chl_status chl_gpu_kernel_find(chl_gpu_kernel *out, const chl_gpu *gpu, chl_gpu_module module,
                               const char *name) {
  *out = (chl_gpu_kernel){0};
  chl_gpu_kernel kernel = {.name = name};
  const int result = chl_cu.cuModuleGetFunction(&kernel.function, module, name);
  if (result == CHL_CU_NOT_FOUND) {
    return chl_fail(CHL_UNSUPPORTED, "the loaded kernels do not include %s", name);
  }
  CHL_TRY(chl_context(chl_cu_check(result, "cuModuleGetFunction"), "kernel %s", name));
  CHL_TRY(chl_context(prepare(&kernel, gpu), "kernel %s", name));
  *out = kernel;
  return CHL_OK;
}

chl_status chl_gpu_kernel_prefer_shared(const chl_gpu_kernel *kernel) {
  return CHL_CU(cuFuncSetAttribute, kernel->function, PREFERRED_SHARED_PERCENT, 100);
}

static chl_status run(chl_gpu_function function, const chl_gpu_launch *launch, void **arguments) {
  const uint32_t grid[] = {launch->grid[0], CHL_MAX(launch->grid[1], 1),
                           CHL_MAX(launch->grid[2], 1)};
  const uint32_t block[] = {launch->block[0], CHL_MAX(launch->block[1], 1),
                            CHL_MAX(launch->block[2], 1)};
  if (launch->cooperative) {
    return CHL_CU(cuLaunchCooperativeKernel, function, grid[0], grid[1], grid[2], block[0],
                  block[1], block[2], launch->shared_bytes, launch->stream, arguments);
  }
  return CHL_CU(cuLaunchKernel, function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                launch->shared_bytes, launch->stream, arguments, NULL);
}

chl_status chl_gpu_run(const chl_gpu_kernel *kernel, const chl_gpu_launch *launch,
                       void **arguments) {
  return chl_context(run(kernel->function, launch, arguments), "kernel %s", kernel->name);
}
