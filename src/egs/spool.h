// A temporary file in $TMPDIR. It has no name, so it ends with the process however that ends.
#ifndef CHL_EGS_SPOOL_H
#define CHL_EGS_SPOOL_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

// A zeroed spool is empty; the file is made at the first append.
typedef struct {
  bool is_open;
  int descriptor;
  uint64_t size;
} chl_spool;

CHL_MUST_USE chl_status chl_spool_append(chl_spool *spool, const uint8_t *bytes, size_t size);
CHL_MUST_USE chl_status chl_spool_read(uint8_t *bytes, const chl_spool *spool, uint64_t offset,
                                       size_t size);
void chl_spool_clear(chl_spool *spool);

#endif
