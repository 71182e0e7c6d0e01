#include "gpu/stream.h"

enum { STREAM_NON_BLOCKING = 1, EVENT_DISABLE_TIMING = 2, NOT_CAPTURING = 0 };

chl_status chl_gpu_stream_new(chl_gpu_stream *out) {
  *out = NULL;
  return CHL_CU(cuStreamCreate, out, STREAM_NON_BLOCKING);
}

void chl_gpu_stream_free(chl_gpu_stream stream) {
  if (stream != NULL) chl_cu.cuStreamDestroy_v2(stream);
}

chl_status chl_gpu_stream_finish(chl_gpu_stream stream) {
  return CHL_CU(cuStreamSynchronize, stream);
}

chl_status chl_gpu_stream_wait(chl_gpu_stream stream, chl_gpu_event event) {
  return CHL_CU(cuStreamWaitEvent, stream, event, 0);
}

bool chl_gpu_stream_is_capturing(chl_gpu_stream stream) {
  int status;
  return chl_cu.cuStreamIsCapturing(stream, &status) != CHL_CU_SUCCESS || status != NOT_CAPTURING;
}

chl_status chl_gpu_event_new(chl_gpu_event *out, bool timed) {
  *out = NULL;
  return CHL_CU(cuEventCreate, out, timed ? 0 : EVENT_DISABLE_TIMING);
}

void chl_gpu_event_free(chl_gpu_event event) {
  if (event != NULL) chl_cu.cuEventDestroy_v2(event);
}

chl_status chl_gpu_event_record(chl_gpu_event event, chl_gpu_stream stream) {
  return CHL_CU(cuEventRecord, event, stream);
}

chl_status chl_gpu_event_seconds(double *out, chl_gpu_event start, chl_gpu_event end) {
  float milliseconds;
  CHL_TRY(CHL_CU(cuEventSynchronize, end));
  CHL_TRY(CHL_CU(cuEventElapsedTime, &milliseconds, start, end));
  *out = 1e-3 * milliseconds;
  return CHL_OK;
}
