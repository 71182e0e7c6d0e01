// The one allocator. Sizes are checked for overflow; a NULL result has set the error message, so
// the caller only returns CHL_NOMEM. A count of zero gives a valid pointer.
#ifndef CHL_BASE_ALLOC_H
#define CHL_BASE_ALLOC_H

#include <stddef.h>

#include "base/error.h"

void *chl_alloc(size_t count, size_t size);
void *chl_alloc_zeroed(size_t count, size_t size);
void *chl_alloc_aligned(size_t count, size_t size, size_t alignment);
// Keeps `block` if it fails.
void *chl_realloc(void *block, size_t count, size_t size);
char *chl_copy_text(const char *text, size_t length);
void chl_free(void *block);

// For tests: makes the nth allocation from now fail (1 is the next, 0 none). Returns how many
// allocations the previous setting still had to wait for.
long chl_alloc_fail_at(long n);

// Temporaries that are freed together. It remembers a failure, so take several arrays and then
// check `status` once.
typedef struct {
  struct chl_arena_block *blocks;
  size_t used, capacity;  // Of the newest small block.
  chl_status status;
} chl_arena;

// Zeroed, and aligned to 16.
void *chl_arena_alloc(chl_arena *arena, size_t count, size_t size);
char *chl_arena_copy_text(chl_arena *arena, const char *text, size_t length);
void chl_arena_clear(chl_arena *arena);

#define chl_arena_array(arena, type, count) ((type *)chl_arena_alloc(arena, count, sizeof(type)))

#endif
