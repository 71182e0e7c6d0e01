// Events tell only the time between each other. To place them on the host's clock, a flush records
// one more on an idle stream, waits for it, and takes that moment to be now.
#include "gpu/timeline.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "gpu/stream.h"
#include "prof/trace.h"

// A flush stalls the host, so it is rare; but events are a limited resource.
enum { MAX_PENDING = 1024 };

typedef struct {
  const char *name;
  int32_t device;
  chl_gpu_context context;
  chl_gpu_stream stream;  // Only as a label: it may be gone by the flush.
  chl_gpu_event start, end;
} timed_range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static timed_range pending[MAX_PENDING];
static size_t num_pending;

// Returns NULL on failure; the work itself will report what is wrong with the stream.
static chl_gpu_event mark(chl_gpu_stream stream) {
  chl_gpu_event event = NULL;
  if (chl_cu.cuEventCreate(&event, 0) != CHL_CU_SUCCESS) return NULL;
  if (chl_cu.cuEventRecord(event, stream) == CHL_CU_SUCCESS) return event;
  chl_gpu_event_free(event);
  return NULL;
}

typedef struct {
  chl_gpu_stream stream;
  chl_gpu_event event;
} clock_anchor;

static chl_status write_ranges(clock_anchor *anchor, const timed_range *ranges, size_t count) {
  for (size_t i = 0; i < count; i++) CHL_TRY(CHL_CU(cuEventSynchronize, ranges[i].end));
  CHL_TRY(chl_gpu_stream_new(&anchor->stream));
  CHL_TRY(chl_gpu_event_new(&anchor->event, true));
  CHL_TRY(chl_gpu_event_record(anchor->event, anchor->stream));
  CHL_TRY(chl_gpu_stream_finish(anchor->stream));
  const double now = chl_seconds();
  for (const timed_range *range = ranges; range < ranges + count; range++) {
    double age, duration;
    CHL_TRY(chl_gpu_event_seconds(&age, range->start, anchor->event));
    CHL_TRY(chl_gpu_event_seconds(&duration, range->start, range->end));
    chl_trace_gpu_range(range->name, range->device, range->stream, now - age, now - age + duration);
  }
  return CHL_OK;
}

// The ranges share a context.
static chl_status resolve(const timed_range *ranges, size_t count) {
  CHL_TRY(CHL_CU(cuCtxPushCurrent_v2, ranges->context));
  clock_anchor anchor = {0};
  const chl_status status = write_ranges(&anchor, ranges, count);
  chl_gpu_event_free(anchor.event);
  chl_gpu_stream_free(anchor.stream);
  for (size_t i = 0; i < count; i++) {
    chl_gpu_event_free(ranges[i].start);
    chl_gpu_event_free(ranges[i].end);
  }
  chl_gpu_leave();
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

chl_gpu_range chl_gpu_range_begin(const chl_gpu *gpu, chl_gpu_stream stream, const char *name) {
  chl_gpu_range range = {chl_range_begin(name), gpu, stream, NULL};
  if (chl_trace_is_running() && !chl_gpu_stream_is_capturing(stream)) range.start = mark(stream);
  return range;
}

static void add_pending(const chl_gpu_range *range, chl_gpu_event end) {
  pthread_mutex_lock(&lock);
  pending[num_pending++] = (timed_range){range->host.name, range->gpu->ordinal, range->gpu->context,
                                         range->stream,    range->start,        end};
  if (num_pending == MAX_PENDING) {
    flush_and_unlock();
  } else {
    pthread_mutex_unlock(&lock);
  }
}

void chl_gpu_range_end(const chl_gpu_range *range) {
  // A side stream joins a capture when it waits for a captured event, which may be inside the
  // range.
  const bool timed = range->start != NULL && !chl_gpu_stream_is_capturing(range->stream);
  chl_gpu_event end = timed ? mark(range->stream) : NULL;
  if (end != NULL) {
    add_pending(range, end);
  } else {
    chl_gpu_event_free(range->start);
  }
  chl_range_end(&range->host);
}
