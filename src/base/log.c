#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/interrupt.h"

static struct {
  chl_log_handler *handler;
  void *context;
  int32_t max_level;
} sink;

void chl_set_log_handler(chl_log_handler *handler, void *context, int32_t max_level) {
  sink.handler = handler;
  sink.context = context;
  sink.max_level = max_level;
}

void chl_log(int32_t level, const char *format, ...) {
  if (sink.handler == NULL || level > sink.max_level) return;
  char text[2 * CHL_ERROR_SIZE];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  // Python would run a signal's handler on entering its log handler, and lose what it raised.
  (void)chl_is_interrupted_now();
  sink.handler(sink.context, level, text);
}
