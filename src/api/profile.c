// Joins the trace and the ledger, which know no files and no GPU, to outputs and to NVML.
#include "chainlat/profile.h"

#include "api/memory_report.h"
#include "api/object.h"
#include "gpu/nvml.h"
#include "gpu/timeline.h"
#include "prof/ledger.h"
#include "prof/peak.h"
#include "prof/trace.h"

enum { TRACE_CHUNK = 1 << 16 };

typedef struct {
  chl_output out;
  chl_failure failure;
} trace_file;

// Ranges end on error paths too, so this keeps the thread's error message. The buffer has room for
// two chunks, and never grows.
static void write_trace(void *context, const char *text, size_t length) {
  trace_file *file = context;
  if (file->failure.status != CHL_OK) return;
  chl_output_write(&file->out, text, length);
  if (file->out.buffer.size < TRACE_CHUNK) return;
  chl_failure pending = {0};
  chl_failure_keep(&pending, CHL_IO);
  chl_failure_keep(&file->failure, chl_output_flush(&file->out));
  chl_set_error("%s", pending.message);
}

static chl_status close_trace(trace_file *file, chl_status status) {
  status = chl_output_close(&file->out, status);
  chl_free(file);
  return status;
}

static chl_status open_trace(trace_file *file, const char *path) {
  CHL_TRY(chl_output_open(&file->out, path, 0));
  chl_output_allow_following(&file->out);  // Viewers can show a trace that was cut off.
  CHL_TRY(chl_vec_reserve(&file->out.buffer, 2 * TRACE_CHUNK));
  return chl_trace_attach(write_trace, file);
}

chl_status chl_trace_start(const char *path) {
  if (path == NULL) return chl_fail(CHL_INVALID, "the trace needs a path");
  // Checked here as well, before the running trace's file can be emptied.
  if (chl_trace_is_running()) return chl_fail(CHL_INVALID, "a trace is already running");
  trace_file *file = chl_alloc_zeroed(1, sizeof *file);
  if (file == NULL) return CHL_NOMEM;
  const chl_status status = open_trace(file, path);
  if (status != CHL_OK) return close_trace(file, status);
  chl_ledger_trace_totals();
  return CHL_OK;
}

chl_status chl_trace_stop(void) {
  if (chl_trace_is_running()) chl_gpu_timeline_flush();
  trace_file *file = chl_trace_detach();
  if (file == NULL) return chl_fail(CHL_INVALID, "no trace is running");
  return close_trace(file, chl_failure_raise(&file->failure));
}

chl_status chl_memory_profile_start(void) {
  return chl_ledger_start_profile(chl_nvml_process_memory);
}

void chl_memory_profile_stop(void) { chl_ledger_stop_profile(); }

static chl_status save(const char *path, const chl_bytes *text) {
  chl_output file = {0};
  CHL_TRY(chl_output_open(&file, path, 0));
  chl_output_write(&file, text->data, text->size);
  return chl_output_close(&file, CHL_OK);
}

// The file is left alone unless there is a report to put in it.
chl_status chl_memory_profile_write(const char *path) {
  if (path == NULL) return chl_fail(CHL_INVALID, "the memory profile needs a path");
  chl_output text = {0};
  chl_status status = chl_memory_report_write(&text);
  if (status == CHL_OK) status = save(path, &text.buffer);
  return chl_output_close(&text, status);
}

chl_status chl_memory_record(const char *name, int32_t device, const void *address,
                             uint64_t requested, uint64_t actual, uint32_t flags) {
  CHL_TRY(chl_check_known_flags(flags, CHL_MEMORY_REUSED | CHL_MEMORY_POOLED));
  return chl_ledger_add_block(&(chl_allocation){name, device, address, requested, actual, flags});
}

void chl_memory_forget(int32_t device, const void *address) {
  chl_ledger_remove_block(device, address);
}

chl_status chl_memory_set_pool(const char *name, int32_t device, uint64_t in_use,
                               uint64_t reserved) {
  return chl_ledger_set_pool(&(chl_allocation){name, device, NULL, in_use, reserved, 0});
}
