// What the stand-in libraries and their tests agree on. Tests steer the libraries through
// environment variables, which are read at every call.
#ifndef TESTS_PROFILING_STAND_INS_H
#define TESTS_PROFILING_STAND_INS_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/driver.h"

#define MIB (UINT64_C(1) << 20)

enum { STAND_IN_GPUS = 2, STAND_IN_STATIC_SHARED = 1000 };

#ifndef STAND_IN_GPU_BYTES
#define STAND_IN_MULTIPROCESSORS 10
#define STAND_IN_GPU_BYTES (64 * MIB)
#endif
// What NVML charges to the calling process on the GPU with this CUDA ordinal.
#define STAND_IN_CHARGE(ordinal) ((5000 + 1000 * (ordinal)) * MIB)

// The stand-in driver exports one of these, named stand_in_log.
typedef struct {
  int live_objects;  // Retained contexts, modules, streams, events and blocks of memory.
  int refusal_in;    // If positive: the making of this many objects from now runs out of memory.
  int pushed_contexts, events_recorded;
  int load_result;  // If not zero, what loading a module gives.
  bool work_is_queued;
  int early_frees;       // Of memory and modules, while queued work might use them.
  const char *launcher;  // The function that the latest launch came through.
  unsigned grid[3], block[3];
} stand_in_driver_log;

static inline bool variable_is(const char *name, const char *value) {
  const char *setting = getenv(name);
  return setting != NULL && strcmp(setting, value) == 0;
}

#endif
