// The trace, in Chrome's trace-event JSON. Events are written as they happen, so a long run needs
// no memory. Times are those of chl_seconds. Calls do nothing while no trace runs.
#ifndef CHL_PROF_TRACE_H
#define CHL_PROF_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

// Called by one thread at a time. It must remember its own failures, and open no ranges.
typedef void chl_trace_writer(void *context, const char *text, size_t length);

// Fails if a trace is running. A forked child does not continue its parent's trace.
CHL_MUST_USE chl_status chl_trace_attach(chl_trace_writer *write, void *context);
// Ends the JSON text and returns the writer's context, or NULL if no trace was running.
void *chl_trace_detach(void);
bool chl_trace_is_running(void);

// A range on the calling thread's track.
void chl_trace_host_range(const char *name, double start, double end);
// A range on the track of one of a GPU's streams.
void chl_trace_gpu_range(const char *name, int32_t device, const void *stream, double start,
                         double end);
// A device's recorded bytes as of now, and how many of them a running call uses as workspace.
void chl_trace_memory(int32_t device, uint64_t total, uint64_t in_workspace);

#endif
