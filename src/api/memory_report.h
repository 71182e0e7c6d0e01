// The memory profile as CSV, with the columns of MXNet's GPU memory profiler.
#ifndef CHL_API_MEMORY_REPORT_H
#define CHL_API_MEMORY_REPORT_H

#include "io/output.h"

// Appends the running profile to `out`, and warns of each GPU whose nvml_amend is unknown.
CHL_MUST_USE chl_status chl_memory_report_write(chl_output *out);

#endif
