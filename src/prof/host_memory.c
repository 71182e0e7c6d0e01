#include "prof/host_memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macros.h"

// Finds a line such as "MemAvailable: 1234 kB". It allocates nothing, as memory has just run out.
static bool read_field(uint64_t *bytes, const char *path, const char *label) {
  char text[4096];
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const ssize_t length = read(file, text, sizeof text - 1);
  close(file);
  text[CHL_MAX(length, 0)] = '\0';
  const char *line = strstr(text, label);
  if (line != NULL) *bytes = 1024 * strtoull(line + strlen(label), NULL, 10);
  return line != NULL;
}

bool chl_host_free_bytes(uint64_t *out) {
  if (!read_field(out, "/proc/meminfo", "MemAvailable:")) return false;
  struct rlimit limit;
  uint64_t used;
  if (getrlimit(RLIMIT_AS, &limit) == 0 && read_field(&used, "/proc/self/status", "VmSize:")) {
    *out = CHL_MIN(*out, limit.rlim_cur - CHL_MIN(used, limit.rlim_cur));
  }
  return true;
}

void chl_host_prefer_huge_pages(void *block, size_t size) {
  const size_t page = 2 << 20, before = -(uintptr_t)block % page;
  if (size < before + page) return;
  madvise((char *)block + before, (size - before) / page * page, MADV_HUGEPAGE);
}
