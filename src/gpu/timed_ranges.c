// Events tell only the time between each other. To place them on the host's clock, a flush records
// one more on an idle stream, waits for it, and takes that moment to be now.
#include "gpu/timed_ranges.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "gpu/stream.h"
#include "prof/trace.h"

// A flush stalls the host, so it is rare; but events are a limited resource.
enum { MAX_PENDING = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static chl_timed_range pending[MAX_PENDING];
static size_t num_pending;

typedef struct {
  chl_gpu_stream stream;
  chl_gpu_event event;
} clock_anchor;

static chl_status write_ranges(clock_anchor *anchor, const chl_timed_range *ranges, size_t count) {
  for (size_t i = 0; i < count; i++) CHL_TRY(CHL_CU(cuEventSynchronize, ranges[i].end));
  CHL_TRY(chl_gpu_stream_new(&anchor->stream));
  CHL_TRY(chl_gpu_event_new(&anchor->event, true));
  CHL_TRY(chl_gpu_event_record(anchor->event, anchor->stream));
  CHL_TRY(chl_gpu_stream_finish(anchor->stream));
  const double now = chl_seconds();
  for (const chl_timed_range *range = ranges; range < ranges + count; range++) {
    double age, duration;
    CHL_TRY(chl_gpu_event_seconds(&age, range->start, anchor->event));
    CHL_TRY(chl_gpu_event_seconds(&duration, range->start, range->end));
    chl_trace_gpu_range(range->name, range->device, range->stream, now - age, now - age + duration);
  }
  return CHL_OK;
}

// The ranges share a context.
static chl_status resolve(const chl_timed_range *ranges, size_t count) {
  CHL_TRY(CHL_CU(cuCtxPushCurrent_v2, ranges->context));
  clock_anchor anchor = {0};
  const chl_status status = write_ranges(&anchor, ranges, count);
  chl_gpu_event_free(anchor.event);
  chl_gpu_stream_free(anchor.stream);
  for (size_t i = 0; i < count; i++) {
    chl_gpu_event_free(ranges[i].start);
    chl_gpu_event_free(ranges[i].end);
  }
  chl_gpu_context left;
  chl_cu.cuCtxPopCurrent_v2(&left);
  return status;
}

// Releases the lock, before a log handler can come back here. Devices are closed on error paths
// too, so it keeps the thread's error message.
static void flush_and_unlock(void) {
  chl_failure earlier = {0}, failure = {0};
  chl_failure_keep(&earlier, CHL_DEVICE);
  for (size_t first = 0, end = 0; first < num_pending; first = end) {
    while (end < num_pending && pending[end].context == pending[first].context) end++;
    chl_failure_keep(&failure, resolve(&pending[first], end - first));
  }
  num_pending = 0;
  pthread_mutex_unlock(&lock);
  if (failure.status != CHL_OK) chl_warn("the trace lacks some GPU times: %s", failure.message);
  chl_set_error("%s", earlier.message);
}

void chl_gpu_timeline_flush(void) {
  pthread_mutex_lock(&lock);
  flush_and_unlock();
}

void chl_timed_range_add(const chl_timed_range *range) {
  pthread_mutex_lock(&lock);
  pending[num_pending++] = *range;
  if (num_pending == MAX_PENDING) {
    flush_and_unlock();
  } else {
    pthread_mutex_unlock(&lock);
  }
}
