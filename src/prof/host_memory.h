#ifndef CHL_PROF_HOST_MEMORY_H
#define CHL_PROF_HOST_MEMORY_H

#include <stdbool.h>
#include <stdint.h>

// The bytes that the process could still allocate: what Linux counts as available, or what is left
// of `ulimit -v` if that is less. Returns false if the system does not say.
bool chl_host_free_bytes(uint64_t *out);

#endif
