// Streams and events. The NULL stream is the default one, and the _free calls accept NULL.
#ifndef CHL_GPU_STREAM_H
#define CHL_GPU_STREAM_H

#include <stdbool.h>

#include "gpu/driver.h"

// The stream does not synchronise with the default one.
CHL_MUST_USE chl_status chl_gpu_stream_new(chl_gpu_stream *out);
void chl_gpu_stream_free(chl_gpu_stream stream);
// Blocks the host until the stream's work is done.
CHL_MUST_USE chl_status chl_gpu_stream_finish(chl_gpu_stream stream);
// Makes the stream's later work wait for the event's latest record.
CHL_MUST_USE chl_status chl_gpu_stream_wait(chl_gpu_stream stream, chl_gpu_event event);
// Whether a CUDA graph is capturing the stream. True as well if the driver will not say.
bool chl_gpu_stream_is_capturing(chl_gpu_stream stream);

// An event that is not `timed` is cheaper, and only orders streams.
CHL_MUST_USE chl_status chl_gpu_event_new(chl_gpu_event *out, bool timed);
void chl_gpu_event_free(chl_gpu_event event);
CHL_MUST_USE chl_status chl_gpu_event_record(chl_gpu_event event, chl_gpu_stream stream);
// Waits for `end`, then gives the time between two timed events.
CHL_MUST_USE chl_status chl_gpu_event_seconds(double *out, chl_gpu_event start, chl_gpu_event end);

#endif
