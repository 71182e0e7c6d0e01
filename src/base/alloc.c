#include "base/alloc.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/sanitizers.h"

static atomic_long countdown;

long chl_alloc_fail_at(long n) { return atomic_exchange(&countdown, n); }

static bool may_allocate(size_t *bytes, size_t count, size_t size) {
  if (__builtin_mul_overflow(count, size, bytes) || *bytes > PTRDIFF_MAX) return false;
  if (*bytes == 0) *bytes = 1;
  return atomic_load_explicit(&countdown, memory_order_relaxed) <= 0 ||
         atomic_fetch_sub(&countdown, 1) != 1;
}

static void *checked(void *block, size_t count, size_t size) {
  if (block == NULL) chl_set_error("out of memory asking for %.0f bytes", (double)count * size);
  return block;
}

void *chl_alloc(size_t count, size_t size) { return chl_realloc(NULL, count, size); }

void *chl_alloc_zeroed(size_t count, size_t size) {
  size_t bytes;
  return checked(may_allocate(&bytes, count, size) ? calloc(1, bytes) : NULL, count, size);
}

void *chl_alloc_aligned(size_t count, size_t size, size_t alignment) {
  size_t bytes;
  void *block = NULL;
  if (may_allocate(&bytes, count, size) && posix_memalign(&block, alignment, bytes) != 0) {
    block = NULL;
  }
  return checked(block, count, size);
}

void *chl_realloc(void *block, size_t count, size_t size) {
  size_t bytes;
  return checked(may_allocate(&bytes, count, size) ? realloc(block, bytes) : NULL, count, size);
}

static char *terminated_copy(char *copy, const char *text, size_t length) {
  if (copy == NULL) return NULL;
  if (length > 0) memcpy(copy, text, length);
  copy[length] = '\0';
  return copy;
}

char *chl_copy_text(const char *text, size_t length) {
  return terminated_copy(chl_alloc(length + 1, 1), text, length);
}

void chl_free(void *block) { free(block); }

// Small arrays share a block, except under AddressSanitizer, which must see the end of each.
enum { SHARED_BLOCK_SIZE = CHL_HAS_ASAN ? 0 : 4096 };

struct chl_arena_block {
  struct chl_arena_block *next;
  _Alignas(16) unsigned char bytes[];
};

// The shared block stays at the head of the list.
static void *add_block(chl_arena *arena, size_t bytes, bool shared) {
  struct chl_arena_block *block = chl_alloc_zeroed(1, sizeof *block + bytes);
  if (block == NULL) {
    arena->status = CHL_NOMEM;
    return NULL;
  }
  struct chl_arena_block **link =
      shared || arena->blocks == NULL ? &arena->blocks : &arena->blocks->next;
  block->next = *link;
  *link = block;
  return block->bytes;
}

void *chl_arena_alloc(chl_arena *arena, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) {
    arena->status = CHL_NOMEM;
    return checked(NULL, count, size);
  }
  if (bytes + 1 > SHARED_BLOCK_SIZE / 2) return add_block(arena, bytes, false);
  bytes = CHL_ROUND_UP(CHL_MAX(bytes, 1), 16);
  if (bytes > arena->capacity - arena->used) {
    if (add_block(arena, SHARED_BLOCK_SIZE, true) == NULL) return NULL;
    arena->used = 0;
    arena->capacity = SHARED_BLOCK_SIZE;
  }
  arena->used += bytes;
  return arena->blocks->bytes + arena->used - bytes;
}

char *chl_arena_copy_text(chl_arena *arena, const char *text, size_t length) {
  return terminated_copy(chl_arena_alloc(arena, length + 1, 1), text, length);
}

void chl_arena_clear(chl_arena *arena) {
  while (arena->blocks != NULL) {
    struct chl_arena_block *block = arena->blocks;
    arena->blocks = block->next;
    chl_free(block);
  }
  *arena = (chl_arena){0};
}
