#include "heap.h"

#include <stdlib.h>

#include "base/sanitizers.h"

#if defined(__GLIBC__) && !CHL_HAS_ASAN
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>

enum { HEAP_SIZE = 1 << 30, HUGE_PAGE_SIZE = 1 << 21, LARGEST_HEAP_BLOCK = 1 << 25 };

// Advice applies to addresses, so this grows the heap by one block, marks it and gives it back.
void cli_expect_large_heap(void) {
  enum { DEFAULT_MAPPINGS = 65536 };
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
  mallopt(M_MMAP_MAX, 0);
  char *block = malloc(HEAP_SIZE);
  mallopt(M_MMAP_MAX, DEFAULT_MAPPINGS);
  if (block == NULL) return;
  madvise(block + -(uintptr_t)block % HUGE_PAGE_SIZE, HEAP_SIZE - HUGE_PAGE_SIZE, MADV_HUGEPAGE);
  free(block);
}
#else
void cli_expect_large_heap(void) {}
#endif
