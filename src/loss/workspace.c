#include "loss/workspace.h"

#include "base/macros.h"
#include "prof/ledger.h"

void *chl_workspace_take(chl_workspace *workspace, const char *name, size_t count, size_t size) {
  const size_t offset = workspace->used;
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX || offset > PTRDIFF_MAX) {
    workspace->used = SIZE_MAX;
    return NULL;
  }
  workspace->used += CHL_ROUND_UP(bytes, CHL_WORKSPACE_ALIGNMENT);
  if (workspace->base == NULL) return NULL;
  if (bytes > 0) chl_ledger_add_part(name, workspace->device, workspace->base + offset, bytes);
  return workspace->base + offset;
}
