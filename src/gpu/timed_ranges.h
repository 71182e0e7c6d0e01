// The ranges of timeline.h whose events have been queued, but not yet read into the trace.
#ifndef CHL_GPU_TIMED_RANGES_H
#define CHL_GPU_TIMED_RANGES_H

#include "gpu/driver.h"

typedef struct {
  const char *name;
  int32_t device;
  chl_gpu_context context;
  chl_gpu_stream stream;  // Only as a label: it may be gone by the flush.
  chl_gpu_event start, end;
} chl_timed_range;

// Takes over the two events.
void chl_timed_range_add(const chl_timed_range *range);

// Waits for the timed work, and writes its ranges to the trace.
void chl_gpu_timeline_flush(void);

#endif
