// A libcuda.so.1 with two GPUs, whose memory is the host's. A launch is noted, and takes a tenth of
// a millisecond; with RUNS_KERNELS it also goes to the emulator. DRIVER is 450 or 550.
//
//   STAND_IN_INIT       the result of cuInit
//   STAND_IN_CAPTURING  "yes" if streams are being captured
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "stand_ins.h"

#ifdef RUNS_KERNELS
#include "emulator.h"
#endif

enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, INVALID_IMAGE = 200, FILE_NOT_FOUND = 301 };

// The compiler checks each definition below against the product's declaration.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments form a declarator.
#define DECLARE(name, parameters) int name parameters;
CHL_CU_REQUIRED(DECLARE)
CHL_CU_OPTIONAL(DECLARE)

struct chl_cu_event {
  double milliseconds;
};

stand_in_driver_log stand_in_log;
static size_t bytes_in_use;
static char any_object;

static int need_context(void) { return stand_in_log.pushed_contexts > 0 ? 0 : INVALID_CONTEXT; }

static int add_object(void) {
  if (stand_in_log.refusal_in > 0 && --stand_in_log.refusal_in == 0) return CHL_CU_OUT_OF_MEMORY;
  stand_in_log.live_objects++;
  return 0;
}

static int add_object_in_context(void) {
  return need_context() != 0 ? INVALID_CONTEXT : add_object();
}

static int remove_object(void) {
  stand_in_log.live_objects--;
  return 0;
}

// Streams, modules and contexts hold nothing.
static int make_handle(void *handle, void *value, int result) {
  if (result == 0) memcpy(handle, &value, sizeof value);
  return result;
}

int cuInit(unsigned flags) {
  const char *result = getenv("STAND_IN_INIT");
  return result == NULL ? 0 : (int)strtol(result, NULL, 10);
}

int cuDriverGetVersion(int *version) {
  *version = DRIVER == 450 ? 11000 : 12040;
  return 0;
}

int cuGetErrorString(int result, const char **text) {
  *text = "stand-in failure";
  return 0;
}

int cuDeviceGetCount(int *count) {
  *count = STAND_IN_GPUS;
  return 0;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < STAND_IN_GPUS ? 0 : INVALID_VALUE;
}

int cuDeviceGetName(char *name, int size, int device) {
  snprintf(name, (size_t)size, "Stand-in %d", device);
  return 0;
}

int cuDeviceGetUuid(uint8_t uuid[16], int device) {
  for (int i = 0; i < 16; i++) uuid[i] = (uint8_t)(0x11 * i);
  uuid[0] = (uint8_t)(0xa0 + device);
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  switch (attribute) {
    case 16: *value = STAND_IN_MULTIPROCESSORS; return 0;
    case 75: *value = device == 0 ? 9 : 8; return 0;
    case 76: *value = device == 0 ? 0 : 6; return 0;
    case 95: *value = 1; return 0;
    case 97: *value = 101376; return 0;
    default: return INVALID_VALUE;
  }
}

int cuDevicePrimaryCtxRetain(chl_gpu_context *context, int device) {
  static char contexts[STAND_IN_GPUS];
  return make_handle(context, &contexts[device], add_object());
}

int cuDevicePrimaryCtxRelease_v2(int device) { return remove_object(); }

int cuCtxPushCurrent_v2(chl_gpu_context context) {
  stand_in_log.pushed_contexts++;
  return 0;
}

int cuCtxPopCurrent_v2(chl_gpu_context *context) {
  stand_in_log.pushed_contexts--;
  return 0;
}

int cuCtxSynchronize(void) {
  stand_in_log.work_is_queued = false;
  return need_context();
}

int cuMemGetInfo_v2(size_t *free, size_t *total) {
  *total = STAND_IN_GPU_BYTES;
  *free = *total - bytes_in_use;
  return need_context();
}

// A block's size is kept in front of it.
int cuMemAlloc_v2(void **address, size_t size) {
  if (size == 0) return INVALID_VALUE;
  if (size > STAND_IN_GPU_BYTES - bytes_in_use) return CHL_CU_OUT_OF_MEMORY;
  const int result = add_object_in_context();
  if (result != 0) return result;
  size_t *block = calloc(1, size + 2 * sizeof *block);
  bytes_in_use += block[0] = size;
  *address = block + 2;
  return 0;
}

int cuMemFree_v2(void *address) {
  stand_in_log.early_frees += stand_in_log.work_is_queued;
  size_t *block = (size_t *)address - 2;
  bytes_in_use -= block[0];
  free(block);
  return remove_object();
}

int cuMemAllocHost_v2(void **address, size_t size) {
  const int result = add_object_in_context();
  if (result == 0) *address = malloc(size);
  return result;
}

int cuMemFreeHost(void *address) {
  free(address);
  return remove_object();
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, chl_gpu_stream stream) {
  memcpy(to, from, size);
  return need_context();
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size, chl_gpu_stream stream) {
  return cuMemcpyHtoDAsync_v2(to, from, size, stream);
}

int cuMemsetD8Async(void *address, unsigned char byte, size_t size, chl_gpu_stream stream) {
  memset(address, byte, size);
  return need_context();
}

int cuStreamCreate(chl_gpu_stream *stream, unsigned flags) {
  return make_handle(stream, &any_object, add_object_in_context());
}

int cuStreamDestroy_v2(chl_gpu_stream stream) { return remove_object(); }

int cuStreamSynchronize(chl_gpu_stream stream) { return need_context(); }

int cuStreamWaitEvent(chl_gpu_stream stream, chl_gpu_event event, unsigned flags) { return 0; }

int cuStreamIsCapturing(chl_gpu_stream stream, int *capture_status) {
  *capture_status = variable_is("STAND_IN_CAPTURING", "yes");
  return 0;
}

int cuEventCreate(chl_gpu_event *event, unsigned flags) {
  const int result = add_object_in_context();
  if (result == 0) *event = calloc(1, sizeof **event);
  return result;
}

int cuEventDestroy_v2(chl_gpu_event event) {
  free(event);
  return remove_object();
}

int cuEventRecord(chl_gpu_event event, chl_gpu_stream stream) {
  event->milliseconds = 1e3 * chl_seconds();
  stand_in_log.events_recorded++;
  return 0;
}

int cuEventSynchronize(chl_gpu_event event) { return 0; }

int cuEventElapsedTime(float *milliseconds, chl_gpu_event start, chl_gpu_event end) {
  *milliseconds = (float)(end->milliseconds - start->milliseconds);
  return 0;
}

int cuModuleLoad(chl_gpu_module *module, const char *path) {
  if (access(path, R_OK) != 0) return FILE_NOT_FOUND;
  return make_handle(module, &any_object, add_object_in_context());
}

// The older driver takes PTX only, as if the machine code came from too new a toolkit.
int cuModuleLoadData(chl_gpu_module *module, const void *image) {
  if (stand_in_log.load_result != 0) return stand_in_log.load_result;
  if (DRIVER == 450 && strncmp(image, "\177ELF", 4) == 0) return INVALID_IMAGE;
  if (strncmp(image, "refused", 7) == 0) return INVALID_IMAGE;
  return make_handle(module, &any_object, add_object_in_context());
}

int cuModuleUnload(chl_gpu_module module) {
  stand_in_log.early_frees += stand_in_log.work_is_queued;
  return remove_object();
}

int cuModuleGetFunction(chl_gpu_function *function, chl_gpu_module module, const char *name) {
#ifdef RUNS_KERNELS
  *function = emulator_find(name);
#else
  *function = strcmp(name, "absent") == 0 ? NULL : (chl_gpu_function)&any_object;
#endif
  return *function == NULL ? CHL_CU_NOT_FOUND : 0;
}

int cuFuncGetAttribute(int *value, int attribute, chl_gpu_function function) {
  *value = attribute == 0 ? 1024 : STAND_IN_STATIC_SHARED;
#ifdef RUNS_KERNELS
  if (attribute == 0) *value = emulator_max_threads(function);
#endif
  return 0;
}

int cuFuncSetAttribute(chl_gpu_function function, int attribute, int value) { return 0; }

static int launch(const char *launcher, const unsigned *grid, const unsigned *block) {
  stand_in_log.launcher = launcher;
  stand_in_log.work_is_queued = true;
  memcpy(stand_in_log.grid, grid, sizeof stand_in_log.grid);
  memcpy(stand_in_log.block, block, sizeof stand_in_log.block);
  usleep(100);
  return need_context();
}

int cuLaunchKernel(chl_gpu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   chl_gpu_stream stream, void **arguments, void **extra) {
#ifdef RUNS_KERNELS
  emulator_launch(function, (unsigned[]){grid_x, grid_y, grid_z}, block_x, shared_bytes, 0,
                  arguments);
#endif
  return launch(__func__, (unsigned[]){grid_x, grid_y, grid_z},
                (unsigned[]){block_x, block_y, block_z});
}

int cuLaunchCooperativeKernel(chl_gpu_function function, unsigned grid_x, unsigned grid_y,
                              unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned shared_bytes, chl_gpu_stream stream, void **arguments) {
#ifdef RUNS_KERNELS
  enum { COOPERATIVE_LAUNCH_TOO_LARGE = 720 };
  if (grid_x * grid_y * grid_z > STAND_IN_MULTIPROCESSORS) return COOPERATIVE_LAUNCH_TOO_LARGE;
  emulator_launch(function, (unsigned[]){grid_x, grid_y, grid_z}, block_x, shared_bytes, 1,
                  arguments);
#endif
  return launch(__func__, (unsigned[]){grid_x, grid_y, grid_z},
                (unsigned[]){block_x, block_y, block_z});
}

#if DRIVER >= 550
int cuDeviceGetUuid_v2(uint8_t uuid[16], int device) { return cuDeviceGetUuid(uuid, device); }
#endif
