#include "gpu/kernel.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"

// Values of CUfunction_attribute.
enum {
  MAX_THREADS_PER_BLOCK = 0,
  STATIC_SHARED_SIZE = 1,
  MAX_DYNAMIC_SHARED_SIZE = 8,
  PREFERRED_SHARED_PERCENT = 9,
};

// The values of CUresult from an illegal address to a failed launch.
enum { FIRST_KERNEL_FAULT = 700, LAST_KERNEL_FAULT = 719 };

// Machine code runs on later minor versions of its architecture; PTX on everything later.
static bool suits(const chl_gpu_image *image, const chl_gpu *gpu) {
  return image->architecture <= gpu->architecture &&
         (image->is_ptx || image->architecture / 10 == gpu->architecture / 10);
}

// `wanted` is "", "ptx", or a target such as "sm_90" or "compute_60".
static bool is_wanted(const chl_gpu_image *image, const char *wanted) {
  char target[32];
  snprintf(target, sizeof target, image->is_ptx ? "compute_%d" : "sm_%d", image->architecture);
  return *wanted == '\0' || strcmp(wanted, target) == 0 ||
         (image->is_ptx && strcmp(wanted, "ptx") == 0);
}

// Any call may report the fault of an earlier kernel, which says nothing about the image.
static bool is_earlier_fault(int result) {
  return result >= FIRST_KERNEL_FAULT && result <= LAST_KERNEL_FAULT;
}

static chl_status load_embedded(chl_gpu_module *out, const chl_gpu_image **chosen,
                                const chl_gpu *gpu, const char *name, const char *wanted) {
  if (chl_gpu_images[0].data == NULL) {
    return chl_fail(CHL_DEVICE, "this build has no GPU kernels; build again with nvcc on PATH");
  }
  const chl_gpu_image *refused = NULL;
  for (const chl_gpu_image *image = chl_gpu_images; image->data != NULL; image++) {
    if (strcmp(image->module, name) != 0 || !suits(image, gpu) || !is_wanted(image, wanted))
      continue;
    const int result = chl_cu.cuModuleLoadData(out, image->data);
    const chl_status status = chl_cu_check(result, "cuModuleLoadData");
    if (status == CHL_OK) *chosen = image;
    if (status != CHL_DEVICE || is_earlier_fault(result)) return status;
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
                  "update it, or build again on this machine with a toolkit no newer than it",
                  chl_cu.version / 1000, chl_cu.version % 1000 / 10, refused->toolkit,
                  chl_error_message());
}

// A folder is laid out as cmake/Cuda.cmake does. A file stands for every module.
static chl_status load_path(chl_gpu_module *out, const char *path, const char *name) {
  struct stat about;
  if (stat(path, &about) != 0 || !S_ISDIR(about.st_mode)) return CHL_CU(cuModuleLoad, out, path);
  char file[PATH_MAX];
  snprintf(file, sizeof file, "%s/%s.cubin", path, name);
  if (access(file, F_OK) != 0) snprintf(file, sizeof file, "%s/%s.ptx", path, name);
  return chl_context(CHL_CU(cuModuleLoad, out, file), "%s", name);
}

static bool names_images(const char *setting) {
  const char *number = strncmp(setting, "sm_", 3) == 0        ? setting + 3
                       : strncmp(setting, "compute_", 8) == 0 ? setting + 8
                                                              : NULL;
  return number != NULL ? number[strspn(number, "0123456789")] == '\0'
                        : strcmp(setting, "ptx") == 0;
}

static chl_status load(chl_gpu_module *out, const chl_gpu_image **chosen, const chl_gpu *gpu,
                       const char *name) {
  const char *setting = secure_getenv("CHAINLAT_KERNELS");
  if (setting == NULL || *setting == '\0') return load_embedded(out, chosen, gpu, name, "");
  return chl_context(names_images(setting) ? load_embedded(out, chosen, gpu, name, setting)
                                           : load_path(out, setting, name),
                     "CHAINLAT_KERNELS=%s", setting);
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
  if (module == NULL) return;
  chl_cu.cuCtxSynchronize();  // The driver does not promise to wait for the module's kernels.
  chl_cu.cuModuleUnload(module);
}

chl_status chl_gpu_open_module(chl_gpu *gpu, chl_gpu_module *module, int32_t ordinal,
                               const char *name) {
  *module = NULL;
  CHL_TRY(chl_gpu_open(gpu, ordinal));
  return chl_on_gpu(gpu, chl_gpu_module_load(module, NULL, gpu, name));
}

void chl_gpu_close_module(chl_gpu *gpu, chl_gpu_module module) {
  if (module != NULL && chl_gpu_enter(gpu) == CHL_OK) {
    chl_gpu_module_free(module);
    chl_gpu_leave();
  }
  chl_gpu_close(gpu);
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
