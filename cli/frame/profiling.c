#include "frame/profiling.h"

#include "api/memory_report.h"
#include "base/log.h"
#include "chainlat/profile.h"
#include "prof/range.h"

// The command's own failure matters more than that of the file which describes it.
static chl_status conclude(const chl_failure *work, chl_status file) {
  if (work->status == CHL_OK) return file;
  if (file != CHL_OK) chl_warn("%s", chl_error_message());
  return chl_failure_raise(work);
}

chl_status cli_run_traced(const char *trace, const cli_command *command, const void *options,
                          const cli_args *args) {
  const bool tracing = *trace != '\0';
  if (tracing) CHL_TRY(chl_context(chl_trace_start(trace), "--trace"));
  chl_failure failure = {0};
  chl_failure_keep(&failure, chl_in_range(command->name, command->run(options, args)));
  return conclude(&failure, tracing ? chl_context(chl_trace_stop(), "--trace") : CHL_OK);
}

static chl_status profile(chl_failure *failure, chl_output *file, cli_work *work,
                          const void *options, const cli_args *args) {
  CHL_TRY(chl_memory_profile_start());
  chl_failure_keep(failure, work(options, args));
  const chl_status status = chl_memory_report_write(file);
  chl_memory_profile_stop();
  return status;
}

chl_status cli_run_profiled(const char *memory_profile, cli_work *work, const void *options,
                            const cli_args *args) {
  if (*memory_profile == '\0') return work(options, args);
  chl_output file = {0};
  chl_failure failure = {0};
  chl_status status = chl_output_open(&file, memory_profile, 0);
  if (status == CHL_OK) status = profile(&failure, &file, work, options, args);
  return conclude(&failure, chl_context(chl_output_close(&file, status), "--memory-profile"));
}
