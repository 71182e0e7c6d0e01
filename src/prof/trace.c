#include "prof/trace.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_escape.h"
#include "base/macros.h"
#include "chainlat/profile.h"

// Tracks are threads to a viewer. Streams take numbers above those that Linux gives to threads.
enum { MAX_STREAM_TRACKS = 64, FIRST_STREAM_TRACK = 1 << 22 };

typedef struct {
  int32_t device;
  const void *stream;
} stream_track;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool running;
static struct {
  chl_trace_writer *write;
  void *context;
  double origin;
  int process;
  stream_track streams[MAX_STREAM_TRACKS];
  int num_streams;
} trace;

// Only for short texts, and only for integers, which no locale changes.
CHL_PRINTF(1, 2) static void put(const char *format, ...) {
  char text[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  trace.write(trace.context, text, strlen(text));
}

static void put_escaped(const char *text) {
  while (*text != '\0') {
    char escaped[CHL_JSON_ESCAPE_SIZE];
    trace.write(trace.context, escaped, chl_json_escape(escaped, &text));
  }
}

// A range that began during an earlier trace is cut at the start of this one.
static int64_t nanoseconds_at(double time) {
  return (int64_t)(CHL_MAX(time - trace.origin, 0) * 1e9);
}

static void put_microseconds(const char *field, int64_t nanoseconds) {
  put(",\"%s\":%" PRId64 ".%03d", field, nanoseconds / 1000, (int)(nanoseconds % 1000));
}

static void put_range(const char *name, const char *category, long track, double start,
                      double end) {
  put(",\n{\"ph\":\"X\",\"cat\":\"%s\",\"pid\":%d,\"tid\":%ld,\"name\":\"", category, trace.process,
      track);
  put_escaped(name);
  put("\"");
  put_microseconds("ts", nanoseconds_at(start));
  put_microseconds("dur", nanoseconds_at(CHL_MAX(start, end)) - nanoseconds_at(start));
  put("}");
}

// Streams beyond the limit share the last track.
static long track_of_stream(int32_t device, const void *stream) {
  int index = 0;
  for (; index < trace.num_streams; index++) {
    const stream_track *known = &trace.streams[index];
    if ((known->device == device && known->stream == stream) || index == MAX_STREAM_TRACKS - 1) {
      return FIRST_STREAM_TRACK + index;
    }
  }
  trace.streams[trace.num_streams++] = (stream_track){device, stream};
  put(",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"thread_name\","
      "\"args\":{\"name\":\"GPU %d, stream 0x%" PRIxPTR "\"}}",
      trace.process, FIRST_STREAM_TRACK + index, device, (uintptr_t)stream);
  return FIRST_STREAM_TRACK + index;
}

// Takes the lock if a trace is running.
static bool lock_if_running(void) {
  if (!chl_trace_is_running()) return false;
  pthread_mutex_lock(&lock);
  if (running) return true;
  pthread_mutex_unlock(&lock);
  return false;
}

static void abandon_in_child(void) {
  running = false;
  pthread_mutex_init(&lock, NULL);
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, abandon_in_child); }

chl_status chl_trace_attach(chl_trace_writer *write, void *context) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  pthread_mutex_lock(&lock);
  const bool was_running = running;
  if (!was_running) {
    trace.write = write;
    trace.context = context;
    trace.origin = chl_seconds();
    trace.process = getpid();
    trace.num_streams = 0;
    put("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
        "{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"chainlat\"}}",
        trace.process);
    running = true;
  }
  pthread_mutex_unlock(&lock);
  return was_running ? chl_fail(CHL_INVALID, "a trace is already running") : CHL_OK;
}

void *chl_trace_detach(void) {
  if (!lock_if_running()) return NULL;
  put("\n]}\n");
  running = false;
  void *context = trace.context;
  pthread_mutex_unlock(&lock);
  return context;
}

bool chl_trace_is_running(void) { return atomic_load_explicit(&running, memory_order_relaxed); }

void chl_trace_host_range(const char *name, double start, double end) {
  if (!lock_if_running()) return;
  put_range(name, "host", syscall(SYS_gettid), start, end);
  pthread_mutex_unlock(&lock);
}

void chl_trace_gpu_range(const char *name, int32_t device, const void *stream, double start,
                         double end) {
  if (!lock_if_running()) return;
  put_range(name, "gpu", track_of_stream(device, stream), start, end);
  pthread_mutex_unlock(&lock);
}

void chl_trace_memory(int32_t device, uint64_t total, uint64_t in_workspace) {
  if (!lock_if_running()) return;
  put(",\n{\"ph\":\"C\",\"pid\":%d,", trace.process);
  if (device == CHL_DEVICE_CPU) {
    put("\"name\":\"memory cpu\"");
  } else {
    put("\"name\":\"memory gpu %d\"", device);
  }
  put_microseconds("ts", nanoseconds_at(chl_seconds()));
  put(",\"args\":{\"workspace\":%" PRIu64 ",\"other\":%" PRIu64 "}}", in_workspace,
      total - in_workspace);
  pthread_mutex_unlock(&lock);
}
