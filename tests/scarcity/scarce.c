// Wraps the program. The allocation that FAIL_AT counts to fails, and the last line on standard
// error is "UNSPENT LEAKED": how far the count still had to go, and the blocks never freed.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
#define WRAPPED(type, name, ...)   \
  type __real_##name(__VA_ARGS__); \
  type __wrap_##name(__VA_ARGS__); \
  type __wrap_##name(__VA_ARGS__)

static atomic_long live;

static void *counted(void *block) {
  live += block != NULL;
  return block;
}

WRAPPED(void *, malloc, size_t size) { return counted(__real_malloc(size)); }

WRAPPED(void *, calloc, size_t count, size_t size) { return counted(__real_calloc(count, size)); }

WRAPPED(void *, realloc, void *block, size_t size) {
  return block != NULL ? __real_realloc(block, size) : counted(__real_malloc(size));
}

WRAPPED(int, posix_memalign, void **block, size_t alignment, size_t size) {
  const int error = __real_posix_memalign(block, alignment, size);
  live += error == 0;
  return error;
}

WRAPPED(void, free, void *block) {
  live -= block != NULL;
  __real_free(block);
}

WRAPPED(int, main, int argc, char **argv) {
  const char *fail_at = getenv("FAIL_AT");
  chl_alloc_fail_at(fail_at != NULL ? atol(fail_at) : 0);
  const int status = __real_main(argc, argv);
  fprintf(stderr, "%ld %ld\n", chl_alloc_fail_at(0), (long)live);
  return status;
}
// NOLINTEND(bugprone-reserved-identifier)
