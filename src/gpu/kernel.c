#include "gpu/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

// Values of CUfunction_attribute and CUlaunchAttributeID.
enum {
  MAX_THREADS_PER_BLOCK = 0,
  STATIC_SHARED_SIZE = 1,
  PTX_ARCHITECTURE = 5,
  MAX_DYNAMIC_SHARED_SIZE = 8,
  PREFERRED_SHARED_PERCENT = 9,
  NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14,
};
enum { LAUNCH_CLUSTER_DIMENSION = 4 };

// Machine code runs on later minor versions of its architecture; PTX on everything later.
static bool suits(const chl_gpu_image *image, const chl_gpu *gpu) {
  return image->architecture <= gpu->architecture &&
         (image->is_ptx || image->architecture / 10 == gpu->architecture / 10);
}

static chl_status load_embedded(chl_gpu_module *out, const chl_gpu_image **chosen,
                                const chl_gpu *gpu, bool only_ptx) {
  if (chl_gpu_images[0].data == NULL) {
    return chl_fail(CHL_DEVICE, "this build has no GPU kernels; build again with nvcc on PATH");
  }
  const chl_gpu_image *refused = NULL;
  for (const chl_gpu_image *image = chl_gpu_images; image->data != NULL; image++) {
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

static chl_status load(chl_gpu_module *out, const chl_gpu_image **chosen, const chl_gpu *gpu) {
  const char *setting = secure_getenv("CHAINLAT_KERNELS");
  if (setting == NULL || *setting == '\0') return load_embedded(out, chosen, gpu, false);
  if (strcmp(setting, "ptx") == 0) return load_embedded(out, chosen, gpu, true);
  return chl_context(CHL_CU(cuModuleLoad, out, setting), "CHAINLAT_KERNELS=%s", setting);
}

chl_status chl_gpu_module_load(chl_gpu_module *out, const chl_gpu_image **chosen,
                               const chl_gpu *gpu) {
  const chl_gpu_image *image = NULL;
  const chl_status status = load(out, &image, gpu);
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
  CHL_TRY(CHL_CU(cuFuncGetAttribute, &kernel->architecture, PTX_ARCHITECTURE, function));
  CHL_TRY(CHL_CU(cuFuncGetAttribute, &static_shared, STATIC_SHARED_SIZE, function));
  kernel->max_dynamic_shared = gpu->shared_per_block - static_shared;
  return CHL_CU(cuFuncSetAttribute, function, MAX_DYNAMIC_SHARED_SIZE, kernel->max_dynamic_shared);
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

chl_status chl_gpu_kernel_allow_large_clusters(const chl_gpu_kernel *kernel) {
  return CHL_CU(cuFuncSetAttribute, kernel->function, NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

static chl_cu_launch_config config_of(const chl_gpu_launch *launch) {
  return (chl_cu_launch_config){
      .grid = {launch->grid[0], CHL_MAX(launch->grid[1], 1), CHL_MAX(launch->grid[2], 1)},
      .block = {launch->block[0], CHL_MAX(launch->block[1], 1), CHL_MAX(launch->block[2], 1)},
      .shared_bytes = launch->shared_bytes,
      .stream = launch->stream,
  };
}

// `config` borrows `attribute`.
static chl_status add_cluster(chl_cu_launch_config *config, chl_cu_launch_attribute *attribute,
                              const chl_gpu_launch *launch) {
  if (chl_cu.cuLaunchKernelEx == NULL || chl_cu.cuOccupancyMaxActiveClusters == NULL) {
    return chl_fail(CHL_UNSUPPORTED, "the driver cannot launch clusters");
  }
  if (launch->cooperative) return chl_fail(CHL_UNSUPPORTED, "clusters cannot be cooperative");
  *attribute = (chl_cu_launch_attribute){.id = LAUNCH_CLUSTER_DIMENSION,
                                         .value.cluster = {launch->cluster, 1, 1}};
  config->attributes = attribute;
  config->num_attributes = 1;
  return CHL_OK;
}

static chl_status run(chl_gpu_function function, const chl_gpu_launch *launch, void **arguments) {
  chl_cu_launch_config config = config_of(launch);
  const uint32_t *grid = config.grid, *block = config.block;
  if (launch->cluster > 1) {
    chl_cu_launch_attribute attribute;
    CHL_TRY(add_cluster(&config, &attribute, launch));
    return CHL_CU(cuLaunchKernelEx, &config, function, arguments, NULL);
  }
  if (launch->cooperative) {
    return CHL_CU(cuLaunchCooperativeKernel, function, grid[0], grid[1], grid[2], block[0],
                  block[1], block[2], config.shared_bytes, config.stream, arguments);
  }
  return CHL_CU(cuLaunchKernel, function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                config.shared_bytes, config.stream, arguments, NULL);
}

chl_status chl_gpu_run(const chl_gpu_kernel *kernel, const chl_gpu_launch *launch,
                       void **arguments) {
  return chl_context(run(kernel->function, launch, arguments), "kernel %s", kernel->name);
}

chl_status chl_gpu_resident_blocks(int *out, const chl_gpu *gpu, const chl_gpu_kernel *kernel,
                                   const chl_gpu_launch *launch) {
  *out = 0;
  chl_cu_launch_config config = config_of(launch);
  const uint32_t threads = config.block[0] * config.block[1] * config.block[2];
  if ((int64_t)threads > kernel->max_threads ||
      (int64_t)launch->shared_bytes > kernel->max_dynamic_shared) {
    return CHL_OK;
  }
  int count;
  if (launch->cluster > 1) {
    chl_cu_launch_attribute attribute;
    CHL_TRY(add_cluster(&config, &attribute, launch));
    config.grid[0] = launch->cluster;  // The driver wants a whole number of clusters.
    CHL_TRY(CHL_CU(cuOccupancyMaxActiveClusters, &count, kernel->function, &config));
    *out = count * (int)launch->cluster;
    return CHL_OK;
  }
  CHL_TRY(CHL_CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &count, kernel->function,
                 (int)threads, launch->shared_bytes));
  *out = count * gpu->multiprocessors;
  return CHL_OK;
}
