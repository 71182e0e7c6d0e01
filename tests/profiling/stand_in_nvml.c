// A libnvidia-ml.so.1 with the process-list functions and record sizes of one driver RELEASE
// (535043 is 535.43). It numbers the stand-in driver's GPUs the other way round. STAND_IN_NVML
// picks what goes wrong; see test_nvml.c.
#include <stdio.h>
#include <unistd.h>

#include "stand_ins.h"

enum { NO_PERMISSION = 4, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, DRIVER_NOT_LOADED = 9 };

typedef struct {
  const char *uuid;
  int cuda_ordinal;
} device;

static const device devices[] = {
    {"a1112233-4455-6677-8899-aabbccddeeff", 1},
    {"a0112233-4455-6677-8899-aabbccddeeff", 0},
};

// Each release's record is a prefix of this one.
typedef struct {
  uint32_t pid;
  uint64_t used;
  uint32_t gpu_instance, compute_instance;
  uint64_t protected_memory;
} record;

static bool scenario(const char *name) { return variable_is("STAND_IN_NVML", name); }

int nvmlInit_v2(void) { return scenario("no driver") ? DRIVER_NOT_LOADED : 0; }

const char *nvmlErrorString(int result) { return "stand-in failure"; }

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
  snprintf(version, size, "%d.%d", RELEASE / 1000, RELEASE % 1000);
  return 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, const device **out) {
  const char *prefix = scenario("mig") ? "MIG-" : "GPU-";
  if (strncmp(uuid, prefix, strlen(prefix)) != 0) return NOT_FOUND;
  for (size_t i = 0; i < STAND_IN_GPUS && !scenario("other gpu"); i++) {
    *out = &devices[i];
    if (strcmp(uuid + strlen(prefix), devices[i].uuid) == 0) return 0;
  }
  return NOT_FOUND;
}

// The growing list outruns a caller's spare room three times; the endless one always does.
static unsigned count_processes(unsigned room) {
  if (scenario("endless") || (scenario("growing") && room < 300)) return room + 100;
  if (scenario("growing")) return 300;
  return scenario("idle") ? 0 : 4;
}

static record own_record(const device *gpu) {
  const uint64_t used = scenario("not available") ? UINT64_MAX
                        : scenario("zero")        ? 0
                                                  : STAND_IN_CHARGE(gpu->cuda_ordinal);
  return (record){(uint32_t)getpid(), used, UINT32_MAX, UINT32_MAX, 0};
}

// The caller comes last, where a wrong record size does most harm.
static int list(const device *gpu, unsigned *count, char *records, size_t size, bool lists_caller) {
  if (scenario("no permission")) return NO_PERMISSION;
  if (scenario("all wider") || (scenario("v2 wider") && size == 24)) size = sizeof(record);
  const unsigned room = *count;
  *count = count_processes(room);
  if (*count > room) return INSUFFICIENT_SIZE;
  for (unsigned i = 0; i < *count; i++) {
    const uint32_t other_pid = 1000 + i + (getpid() < 2000 ? 2000 : 0);
    record entry = {other_pid, (100 + i) * MIB, UINT32_MAX, UINT32_MAX, 0};
    const bool is_caller = scenario("first") ? i == 0 : i == *count - 1;
    if ((is_caller && lists_caller) || scenario("all ours")) entry = own_record(gpu);
    memcpy(records + i * size, &entry, size);
  }
  return 0;
}

static int list_compute(const device *gpu, unsigned *count, char *records, size_t size) {
  return list(gpu, count, records, size, !scenario("missing") && !scenario("mps"));
}

int nvmlDeviceGetComputeRunningProcesses(const device *gpu, unsigned *count, char *records) {
  return list_compute(gpu, count, records, 16);
}

#if RELEASE >= 450066
int nvmlDeviceGetComputeRunningProcesses_v2(const device *gpu, unsigned *count, char *records) {
  return list_compute(gpu, count, records, 24);
}
#endif

#if RELEASE >= 510039
int nvmlDeviceGetMPSComputeRunningProcesses_v2(const device *gpu, unsigned *count, char *records) {
  return list(gpu, count, records, 24, scenario("mps"));
}
#endif

#if RELEASE >= 510039 && RELEASE != 535098
int nvmlDeviceGetComputeRunningProcesses_v3(const device *gpu, unsigned *count, char *records) {
  return list_compute(gpu, count, records, RELEASE == 535043 ? 32 : 24);
}
#endif
