// Ranges around queued work. Each is a host range, as in prof/range.h; while a trace runs, and the
// stream is not being captured, a pair of events also times the work on the GPU.
#ifndef CHL_GPU_TIMELINE_H
#define CHL_GPU_TIMELINE_H

#include "gpu/device.h"
#include "gpu/timed_ranges.h"
#include "prof/range.h"

typedef struct {
  chl_range host;
  const chl_gpu *gpu;
  chl_gpu_stream stream;
  chl_gpu_event start;  // NULL if the work is not timed.
} chl_gpu_range;

// `name` must be a string literal.
chl_gpu_range chl_gpu_range_begin(const chl_gpu *gpu, chl_gpu_stream stream, const char *name);
void chl_gpu_range_end(const chl_gpu_range *range);

// Evaluates to the status of `call`, which queues work on `stream`.
#define chl_in_gpu_range(gpu, stream, name, call)                                \
  __extension__({                                                                \
    const chl_gpu_range open_gpu_range = chl_gpu_range_begin(gpu, stream, name); \
    const chl_status gpu_range_status = (call);                                  \
    chl_gpu_range_end(&open_gpu_range);                                          \
    gpu_range_status;                                                            \
  })

#endif
