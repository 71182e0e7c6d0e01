#include "gpu/timeline.h"

#include "gpu/stream.h"
#include "prof/trace.h"

// Returns NULL on failure; the work itself will report what is wrong with the stream.
static chl_gpu_event mark(chl_gpu_stream stream) {
  chl_gpu_event event = NULL;
  if (chl_cu.cuEventCreate(&event, 0) != CHL_CU_SUCCESS) return NULL;
  if (chl_cu.cuEventRecord(event, stream) == CHL_CU_SUCCESS) return event;
  chl_gpu_event_free(event);
  return NULL;
}

chl_gpu_range chl_gpu_range_begin(const chl_gpu *gpu, chl_gpu_stream stream, const char *name) {
  chl_gpu_range range = {chl_range_begin(name), gpu, stream, NULL};
  if (chl_trace_is_running() && !chl_gpu_stream_is_capturing(stream)) range.start = mark(stream);
  return range;
}

void chl_gpu_range_end(const chl_gpu_range *range) {
  // A side stream joins a capture when it waits for a captured event, which may be inside the
  // range.
  const bool timed = range->start != NULL && !chl_gpu_stream_is_capturing(range->stream);
  chl_gpu_event end = timed ? mark(range->stream) : NULL;
  if (end != NULL) {
    chl_timed_range_add(&(chl_timed_range){range->host.name, range->gpu->ordinal,
                                           range->gpu->context, range->stream, range->start, end});
  } else {
    chl_gpu_event_free(range->start);
  }
  chl_range_end(&range->host);
}
