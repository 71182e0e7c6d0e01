// Huge pages would need still fewer faults, but a virtual machine gives its free ones back to its
// host, and fetching them again costs about three times as much as small pages do.
#include "frame/heap.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/sanitizers.h"

#if defined(__GLIBC__) && !CHL_HAS_ASAN
#include <malloc.h>
#include <stdint.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23  // Linux 5.14; earlier kernels refuse it.
#endif

// A step fits the cache, where the kernel's zeroing leaves it.
enum { STEP_SIZE = 1 << 19, LARGEST_HEAP_BLOCK = 1 << 25 };

static char *supplied_end;

void cli_expect_large_heap(void) {
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
  mallopt(M_TOP_PAD, STEP_SIZE);
  supplied_end = sbrk(0);
}

void cli_supply_heap(void) {
  char *end = sbrk(0);
  if (supplied_end == NULL || end - supplied_end < STEP_SIZE) return;
  // What lies before the last step belongs to blocks that may never be filled.
  char *begin = end - STEP_SIZE;
  madvise(begin - (uintptr_t)begin % (uintptr_t)getpagesize(), STEP_SIZE, MADV_POPULATE_WRITE);
  supplied_end = end;
}
#else
void cli_expect_large_heap(void) {}
void cli_supply_heap(void) {}
#endif
