// Cuts a workspace into named parts. A back end has one function that takes its parts; run on a
// zeroed chl_workspace it measures, and on a real one it also tells the memory profiler.
#ifndef CHL_LOSS_WORKSPACE_H
#define CHL_LOSS_WORKSPACE_H

#include <stddef.h>
#include <stdint.h>

enum { CHL_WORKSPACE_ALIGNMENT = 128 };

typedef struct {
  char *base;   // Aligned; NULL when measuring.
  size_t used;  // SIZE_MAX once it has overflowed.
  int32_t device;
} chl_workspace;

// `name` is "scope:name". The part holds count * size bytes, and is aligned.
void *chl_workspace_take(chl_workspace *workspace, const char *name, size_t count, size_t size);

#endif
