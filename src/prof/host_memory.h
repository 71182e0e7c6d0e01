// What the loss asks of Linux about host memory.
#ifndef CHL_PROF_HOST_MEMORY_H
#define CHL_PROF_HOST_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The bytes that the process could still allocate: what Linux counts as available, or what is left
// of `ulimit -v` if that is less. Returns false if the system does not say.
bool chl_host_free_bytes(uint64_t *out);

// Asks for huge pages within a block, which spare scattered accesses most of their page walks.
void chl_host_prefer_huge_pages(void *block, size_t size);

#endif
