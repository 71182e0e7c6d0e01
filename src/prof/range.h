// Named stretches of one thread's time, shown to NVTX tools (domain "chainlat") and in the trace.
// With neither watching, a range costs a few loads.
#ifndef CHL_PROF_RANGE_H
#define CHL_PROF_RANGE_H

#include <stdbool.h>

#include "base/error.h"

typedef struct {
  const char *name;  // Borrowed until the range ends.
  double start;      // Zero if no trace was running.
} chl_range;

// Ranges nest, and end on the thread that began them.
chl_range chl_range_begin(const char *name);
void chl_range_end(const chl_range *range);

// Evaluates to the status of `call`, made inside a range that ends whatever the status is:
// `CHL_TRY(chl_in_range("merge", merge(out, parts)));`.
#define chl_in_range(name, call)                        \
  __extension__({                                       \
    const chl_range open_range = chl_range_begin(name); \
    const chl_status range_status = (call);             \
    chl_range_end(&open_range);                         \
    range_status;                                       \
  })

// A range from here to the end of the enclosing block, however that is left.
#define CHL_BLOCK_RANGE(name)                                                   \
  __attribute__((cleanup(chl_range_end), unused)) const chl_range block_range = \
      chl_range_begin(name)

// Whether the build found the NVTX 3 headers.
bool chl_have_nvtx(void);

#endif
