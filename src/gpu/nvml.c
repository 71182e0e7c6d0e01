// The process list comes under three names. The plain one has always had 16-byte records and _v2
// 24-byte ones; _v3 had 24, then 32 in early 535 drivers, then 24 again, so it is never called. All
// records start with a 32-bit PID, and have the 64-bit count of bytes at offset 8.
#include "gpu/nvml.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/vec.h"
#include "gpu/driver.h"
#include "gpu/symbols.h"

enum { NVML_SUCCESS = 0, NVML_NO_PERMISSION = 4, NVML_INSUFFICIENT_SIZE = 7 };

enum {
  PLAIN_RECORD_SIZE = 16,
  V2_RECORD_SIZE = 24,
  RECORD_ROOM = 64,  // A library that writes larger records than we expect still stays in bounds.
  USED_BYTES_OFFSET = 8,
  MAX_PID = 1 << 22,
  SPARE_RECORDS = 16,
  MAX_ATTEMPTS = 8,
};

typedef struct nvml_device *device_handle;
typedef int process_lister(device_handle device, unsigned *count, void *records);

typedef struct {
  process_lister *plain, *v2;
} process_listers;

static struct {
  int (*init)(void);
  const char *(*error_string)(int result);
  int (*driver_version)(char *version, unsigned size);
  int (*device_by_uuid)(const char *uuid, device_handle *device);
  process_listers compute, mps;
} nvml;

// scripts/check-driver-symbols reads this list.
static const chl_symbol symbols[] = {
    {"nvmlInit_v2", &nvml.init, true},
    {"nvmlErrorString", &nvml.error_string, true},
    {"nvmlSystemGetDriverVersion", &nvml.driver_version, true},
    {"nvmlDeviceGetHandleByUUID", &nvml.device_by_uuid, true},
    {"nvmlDeviceGetComputeRunningProcesses", &nvml.compute.plain, false},
    {"nvmlDeviceGetComputeRunningProcesses_v2", &nvml.compute.v2, false},
    {"nvmlDeviceGetMPSComputeRunningProcesses", &nvml.mps.plain, false},
    {"nvmlDeviceGetMPSComputeRunningProcesses_v2", &nvml.mps.v2, false},
};

static chl_failure load_failure;

static chl_status check(int result, const char *action) {
  if (result == NVML_SUCCESS) return CHL_OK;
  return chl_fail(CHL_UNSUPPORTED, "NVML cannot %s: %s (error %d)%s", action,
                  nvml.error_string(result), result,
                  result == NVML_NO_PERMISSION ? "; this needs more privilege, as under MIG" : "");
}

static chl_status initialise(void) {
  if (chl_load_symbols("libnvidia-ml.so.1", symbols, CHL_COUNT(symbols)) != CHL_OK) {
    return chl_fail(CHL_UNSUPPORTED,
                    "no usable NVML was found (%s); it comes with the NVIDIA driver, and a "
                    "container needs 'utility' in NVIDIA_DRIVER_CAPABILITIES",
                    chl_error_message());
  }
  return check(nvml.init(), "start");
}

static void load_once(void) { chl_failure_keep(&load_failure, initialise()); }

static chl_status load(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_once);
  return chl_failure_raise(&load_failure);
}

chl_status chl_nvml_driver_version(char out[CHL_NVML_VERSION_SIZE]) {
  out[0] = '\0';
  CHL_TRY(load());
  return check(nvml.driver_version(out, CHL_NVML_VERSION_SIZE), "name the driver");
}

static int find_by_uuid(device_handle *out, const char *kind, const uint8_t uuid[16]) {
  char text[48];
  int length = snprintf(text, sizeof text, "%s", kind);
  for (int i = 0; i < 16; i++) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    length += snprintf(text + length, sizeof text - (size_t)length, "%s%02x",
                       starts_group ? "-" : "", uuid[i]);
  }
  return nvml.device_by_uuid(text, out);
}

// NVML's indexes follow the bus, and CUDA's follow speed or CUDA_VISIBLE_DEVICES. Under MIG, only
// the newer driver call gives the instance's UUID and not its parent's.
static chl_status find_device(device_handle *out, int32_t ordinal) {
  int device;
  uint8_t uuid[16];
  CHL_TRY(chl_cu_load());
  CHL_TRY(CHL_CU(cuDeviceGet, &device, ordinal));
  CHL_TRY(chl_cu.cuDeviceGetUuid_v2 != NULL ? CHL_CU(cuDeviceGetUuid_v2, uuid, device)
                                            : CHL_CU(cuDeviceGetUuid, uuid, device));
  const int result = find_by_uuid(out, "GPU", uuid);
  if (result != NVML_SUCCESS && find_by_uuid(out, "MIG", uuid) == NVML_SUCCESS) return CHL_OK;
  return check(result, "find the GPU by its UUID");
}

typedef struct {
  chl_bytes records;
  size_t record_size;
  unsigned count;
} process_list;

static uint32_t pid_at(const process_list *list, size_t index) {
  uint32_t pid;
  memcpy(&pid, list->records.data + index * list->record_size, sizeof pid);
  return pid;
}

// With the wrong record size, later PIDs are really other fields, or bytes lie beyond the last
// record.
static bool is_plausible(const process_list *list) {
  if (list->count > list->records.size / RECORD_ROOM) return false;
  for (size_t i = 0; i < list->count; i++) {
    if (pid_at(list, i) == 0 || pid_at(list, i) > MAX_PID) return false;
  }
  for (size_t i = list->count * list->record_size; i < list->records.size; i++) {
    if (list->records.data[i] != 0) return false;
  }
  return true;
}

// Processes may start between the call that counts them and the one that lists them.
static chl_status read_list(process_list *list, device_handle device, process_lister *lister,
                            size_t record_size) {
  list->record_size = record_size;
  list->count = 0;
  int result = NVML_INSUFFICIENT_SIZE;
  for (int attempt = 0; attempt < MAX_ATTEMPTS && result == NVML_INSUFFICIENT_SIZE; attempt++) {
    list->count = CHL_MIN(list->count, MAX_PID) + SPARE_RECORDS;
    list->records.size = 0;
    CHL_TRY(chl_vec_resize_zeroed(&list->records, (size_t)list->count * RECORD_ROOM));
    result = lister(device, &list->count, list->records.data);
  }
  CHL_TRY(check(result, "list the GPU's processes"));
  if (is_plausible(list)) return CHL_OK;
  return chl_fail(CHL_UNSUPPORTED, "NVML's process records have an unknown layout");
}

static chl_status read_either_list(process_list *list, device_handle device,
                                   const process_listers *listers) {
  if (listers->v2 != NULL) {
    const chl_status status = read_list(list, device, listers->v2, V2_RECORD_SIZE);
    if (status != CHL_UNSUPPORTED || listers->plain == NULL) return status;
  }
  if (listers->plain == NULL) return chl_fail(CHL_UNSUPPORTED, "this NVML has no process list");
  return read_list(list, device, listers->plain, PLAIN_RECORD_SIZE);
}

// Returns how many records have our PID.
static int find_own_record(uint64_t *used, const process_list *list) {
  const uint32_t own = (uint32_t)getpid();
  int matches = 0;
  for (size_t i = 0; i < list->count; i++) {
    if (pid_at(list, i) != own) continue;
    memcpy(used, list->records.data + i * list->record_size + USED_BYTES_OFFSET, sizeof *used);
    matches++;
  }
  return matches;
}

static chl_status read_own_use(uint64_t *out, process_list *list, device_handle device) {
  uint64_t used = 0;
  CHL_TRY(read_either_list(list, device, &nvml.compute));
  int matches = find_own_record(&used, list);
  if (matches == 0 && read_either_list(list, device, &nvml.mps) == CHL_OK) {
    matches = find_own_record(&used, list);
  }
  if (matches != 1) {
    return chl_fail(CHL_UNSUPPORTED,
                    "NVML %s this process (PID %d); in a container it may see other PIDs, unless "
                    "that runs with --pid=host",
                    matches == 0 ? "does not list" : "has several records for", (int)getpid());
  }
  if (used == UINT64_MAX) {
    return chl_fail(CHL_UNSUPPORTED, "NVML has no figures for single processes, as under WSL");
  }
  *out = used;
  return CHL_OK;
}

chl_status chl_nvml_process_memory(uint64_t *out, int32_t ordinal) {
  *out = 0;
  device_handle device;
  CHL_TRY(load());
  CHL_TRY(find_device(&device, ordinal));
  process_list list = {0};
  const chl_status status = read_own_use(out, &list, device);
  chl_vec_clear(&list.records);
  return status;
}
