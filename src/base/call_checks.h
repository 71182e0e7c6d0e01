// Checks that the public calls over a caller's tensors and workspace have in common.
#ifndef CHL_BASE_CALL_CHECKS_H
#define CHL_BASE_CALL_CHECKS_H

#include "base/error.h"
#include "chainlat/loss.h"

static inline chl_status chl_check_output_type(int32_t type) {
  if (type == CHL_FLOAT32 || type == CHL_FLOAT16 || type == CHL_BFLOAT16) return CHL_OK;
  return chl_fail(CHL_INVALID, "the outputs must be CHL_FLOAT32, CHL_FLOAT16 or CHL_BFLOAT16");
}

static inline chl_status chl_check_workspace(const void *workspace, size_t size, size_t needed) {
  if (size >= needed && (uintptr_t)workspace % 16 == 0) return CHL_OK;
  return chl_fail(CHL_INVALID, "the workspace needs %zu bytes aligned to 16, but has %zu at %p",
                  needed, size, workspace);
}

#endif
