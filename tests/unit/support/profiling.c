#include "support/profiling.h"

#include "api/memory_report.h"
#include "gpu/timeline.h"
#include "prof/trace.h"

static chl_output text;

const char *profile_rows(void) {
  text.buffer.size = 0;
  assert_ok(chl_memory_report_write(&text));
  chl_output_char(&text, '\0');
  char *rows = strchr((char *)text.buffer.data, '\n') + 1;
  char *end = rows;
  for (const char *c = rows; *c != '\0'; c++) {
    if (*c != '"') *end++ = *c;
  }
  *end = '\0';
  return rows;
}

static void append(void *out, const char *bytes, size_t length) {
  chl_output_write(out, bytes, length);
}

void start_trace_in_memory(void) {
  text.buffer.size = 0;
  assert_ok(chl_trace_attach(append, &text));
}

const char *stop_trace_in_memory(void) {
  chl_gpu_timeline_flush();
  assert_non_null(chl_trace_detach());
  chl_output_char(&text, '\0');
  return (const char *)text.buffer.data;
}

int count_occurrences(const char *whole, const char *part) {
  int count = 0;
  for (const char *at = strstr(whole, part); at != NULL; at = strstr(at + 1, part)) count++;
  return count;
}
