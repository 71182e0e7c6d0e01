// A GPU, through its primary context, which torch and the CUDA runtime share. Every call in this
// folder that works on memory, streams, events or kernels must be made inside chl_on_gpu.
#ifndef CHL_GPU_DEVICE_H
#define CHL_GPU_DEVICE_H

#include <stdbool.h>

#include "gpu/driver.h"

typedef struct {
  int32_t ordinal;
  int handle;
  chl_gpu_context context;  // NULL unless open.
  char name[128];
  int architecture;  // The compute capability, as 86 for 8.6.
  int multiprocessors;
  int shared_per_block;  // Bytes, for a kernel that opts in.
  bool has_cooperative_launch;
} chl_gpu;

// Fails with CHL_DEVICE and the reason, instead of counting none.
CHL_MUST_USE chl_status chl_gpu_count(int32_t *out);

CHL_MUST_USE chl_status chl_gpu_open(chl_gpu *out, int32_t ordinal);
// Accepts a zeroed struct.
void chl_gpu_close(chl_gpu *gpu);

// Make the context current on this thread, and restore the one before. They nest.
CHL_MUST_USE chl_status chl_gpu_enter(const chl_gpu *gpu);
void chl_gpu_leave(void);

// Evaluates to the status of `call`, made with the device's context current.
#define chl_on_gpu(gpu, call)                   \
  __extension__({                               \
    chl_status gpu_status = chl_gpu_enter(gpu); \
    if (gpu_status == CHL_OK) {                 \
      gpu_status = (call);                      \
      chl_gpu_leave();                          \
    }                                           \
    gpu_status;                                 \
  })

#endif
