// The memory profile and the trace as text. Each result is valid until the next call.
#ifndef TESTS_SUPPORT_PROFILING_H
#define TESTS_SUPPORT_PROFILING_H

#include "support/check.h"

// The running profile's CSV, without its header and with no quotes.
const char *profile_rows(void);

void start_trace_in_memory(void);
const char *stop_trace_in_memory(void);

int count_occurrences(const char *whole, const char *part);

#endif
