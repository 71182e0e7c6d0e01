// Failure messages. The function that finds a fault states the cause; each caller that knows more
// (key, file, offset) puts it in front.
#ifndef CHL_BASE_ERROR_H
#define CHL_BASE_ERROR_H

#include "chainlat/status.h"

#define CHL_PRINTF(string, first) __attribute__((format(printf, string, first)))

// Returns from the calling function unless `call` gives CHL_OK.
#define CHL_TRY(call)                  \
  do {                                 \
    const chl_status tried = (call);   \
    if (tried != CHL_OK) return tried; \
  } while (0)

enum { CHL_ERROR_SIZE = 2048 };

// The arguments may include chl_error_message().
void chl_set_error(const char *format, ...) CHL_PRINTF(1, 2);
void chl_prefix_error(const char *format, ...) CHL_PRINTF(1, 2);

// `return chl_fail(CHL_FORMAT, "expected %s", token);`. A macro, so that compilers see the result.
#define chl_fail(status, ...) (chl_set_error(__VA_ARGS__), (status))

static inline int chl_failed(chl_status status) { return status != CHL_OK && status != CHL_END; }

// Evaluates to the status of `call`, after putting "text: " before its message if it failed.
#define chl_context(call, ...)                              \
  __extension__({                                           \
    const chl_status outcome = (call);                      \
    if (chl_failed(outcome)) chl_prefix_error(__VA_ARGS__); \
    outcome;                                                \
  })

// A failure kept while clean-up runs, or carried to another thread.
typedef struct {
  chl_status status;
  char message[CHL_ERROR_SIZE];
} chl_failure;

// Keeps `status` and the current message, unless it is no failure or one is already kept.
void chl_failure_keep(chl_failure *failure, chl_status status);

// Makes the kept failure the calling thread's. Returns CHL_OK if there is none.
CHL_MUST_USE chl_status chl_failure_raise(const chl_failure *failure);

#endif
