// The CUDA driver, opened at run time. We declare what we use and ask for each function by its
// exact versioned name, because cuda.h maps plain names to whatever is newest in its toolkit.
#ifndef CHL_GPU_DRIVER_H
#define CHL_GPU_DRIVER_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

// Handles, and device addresses, are pointer-sized in the driver's interface.
typedef struct chl_cu_context *chl_gpu_context;
typedef struct chl_cu_stream *chl_gpu_stream;
typedef struct chl_cu_event *chl_gpu_event;
typedef struct chl_cu_module *chl_gpu_module;
typedef struct chl_cu_function *chl_gpu_function;

enum {
  CHL_CU_SUCCESS = 0,
  CHL_CU_OUT_OF_MEMORY = 2,
  CHL_CU_NOT_INITIALIZED = 3,
  CHL_CU_STUB_LIBRARY = 34,
  CHL_CU_NO_DEVICE = 100,
  CHL_CU_NOT_FOUND = 500,
  CHL_CU_DRIVER_MISMATCH = 803,
  CHL_CU_COMPAT_NOT_SUPPORTED = 804,
};

// clang-format off
// Every driver from 450 has these; scripts/check-driver-symbols reads the list.
#define CHL_CU_REQUIRED(X)                                                                      \
  X(cuInit, (unsigned flags))                                                                   \
  X(cuDriverGetVersion, (int *version))                                                         \
  X(cuGetErrorString, (int result, const char **text))                                          \
  X(cuDeviceGetCount, (int *count))                                                             \
  X(cuDeviceGet, (int *device, int ordinal))                                                    \
  X(cuDeviceGetName, (char *name, int size, int device))                                        \
  X(cuDeviceGetUuid, (uint8_t uuid[16], int device))                                            \
  X(cuDeviceGetAttribute, (int *value, int attribute, int device))                              \
  X(cuDevicePrimaryCtxRetain, (chl_gpu_context *context, int device))                           \
  X(cuDevicePrimaryCtxRelease_v2, (int device))                                                 \
  X(cuCtxPushCurrent_v2, (chl_gpu_context context))                                             \
  X(cuCtxPopCurrent_v2, (chl_gpu_context *context))                                             \
  X(cuCtxSynchronize, (void))                                                                   \
  X(cuMemGetInfo_v2, (size_t *free, size_t *total))                                             \
  X(cuMemAlloc_v2, (void **address, size_t size))                                               \
  X(cuMemFree_v2, (void *address))                                                              \
  X(cuMemAllocHost_v2, (void **address, size_t size))                                           \
  X(cuMemFreeHost, (void *address))                                                             \
  X(cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t size, chl_gpu_stream stream))     \
  X(cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t size, chl_gpu_stream stream))     \
  X(cuMemsetD8Async, (void *address, unsigned char byte, size_t size, chl_gpu_stream stream))   \
  X(cuStreamCreate, (chl_gpu_stream *stream, unsigned flags))                                   \
  X(cuStreamDestroy_v2, (chl_gpu_stream stream))                                                \
  X(cuStreamSynchronize, (chl_gpu_stream stream))                                               \
  X(cuStreamWaitEvent, (chl_gpu_stream stream, chl_gpu_event event, unsigned flags))            \
  X(cuStreamIsCapturing, (chl_gpu_stream stream, int *capture_status))                          \
  X(cuEventCreate, (chl_gpu_event *event, unsigned flags))                                      \
  X(cuEventDestroy_v2, (chl_gpu_event event))                                                   \
  X(cuEventRecord, (chl_gpu_event event, chl_gpu_stream stream))                                \
  X(cuEventSynchronize, (chl_gpu_event event))                                                  \
  X(cuEventElapsedTime, (float *milliseconds, chl_gpu_event start, chl_gpu_event end))          \
  X(cuModuleLoad, (chl_gpu_module *module, const char *path))                                   \
  X(cuModuleLoadData, (chl_gpu_module *module, const void *image))                              \
  X(cuModuleUnload, (chl_gpu_module module))                                                    \
  X(cuModuleGetFunction, (chl_gpu_function *function, chl_gpu_module module, const char *name)) \
  X(cuFuncGetAttribute, (int *value, int attribute, chl_gpu_function function))                 \
  X(cuFuncSetAttribute, (chl_gpu_function function, int attribute, int value))                  \
  X(cuLaunchKernel,                                                                             \
    (chl_gpu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,              \
     unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,               \
     chl_gpu_stream stream, void **arguments, void **extra))                                    \
  X(cuLaunchCooperativeKernel,                                                                  \
    (chl_gpu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,              \
     unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,               \
     chl_gpu_stream stream, void **arguments))

// NULL in drivers that lack them.
#define CHL_CU_OPTIONAL(X) X(cuDeviceGetUuid_v2, (uint8_t uuid[16], int device))

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments form a declarator.
#define CHL_CU_MEMBER(name, parameters) int (*name) parameters;
// clang-format on

typedef struct {
  CHL_CU_REQUIRED(CHL_CU_MEMBER)
  CHL_CU_OPTIONAL(CHL_CU_MEMBER)
  int version;  // The newest CUDA that it runs, as 12040 for 12.4; zero if none was found.
} chl_cu_driver;

// Usable once chl_cu_load has succeeded.
extern chl_cu_driver chl_cu;

// Opens libcuda.so.1 and initialises it, once. A failure is CHL_DEVICE, and its message says what
// to do about it.
CHL_MUST_USE chl_status chl_cu_load(void);

// Turns a driver result into CHL_OK, CHL_NOMEM or CHL_DEVICE.
CHL_MUST_USE chl_status chl_cu_check(int result, const char *function);

#define CHL_CU(function, ...) chl_cu_check(chl_cu.function(__VA_ARGS__), #function)

#endif
