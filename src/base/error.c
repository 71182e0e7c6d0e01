#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

static _Thread_local char message[CHL_ERROR_SIZE];

const char *chl_error_message(void) { return message; }

void chl_set_error(const char *format, ...) {
  char text[CHL_ERROR_SIZE];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  memcpy(message, text, strlen(text) + 1);
}

void chl_prefix_error(const char *format, ...) {
  // A long prefix is cut rather than the cause, which matters most.
  char prefix[CHL_ERROR_SIZE / 4];
  va_list args;
  va_start(args, format);
  vsnprintf(prefix, sizeof prefix, format, args);
  va_end(args);
  const size_t used = strlen(message) + 3;
  if (used < sizeof message) {
    chl_set_error("%.*s: %s", (int)CHL_MIN(sizeof prefix, sizeof message - used), prefix, message);
  }
}

void chl_failure_keep(chl_failure *failure, chl_status status) {
  if (!chl_failed(status) || failure->status != CHL_OK) return;
  failure->status = status;
  memcpy(failure->message, message, strlen(message) + 1);
}

chl_status chl_failure_raise(const chl_failure *failure) {
  if (failure->status != CHL_OK) chl_set_error("%s", failure->message);
  return failure->status;
}
