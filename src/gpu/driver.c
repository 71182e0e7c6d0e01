#include "gpu/driver.h"

#include <pthread.h>

#include "base/macros.h"
#include "gpu/symbols.h"

chl_cu_driver chl_cu;

#define REQUIRED(name, parameters) {#name, &chl_cu.name, true},
#define OPTIONAL(name, parameters) {#name, &chl_cu.name, false},

static const chl_symbol symbols[] = {CHL_CU_REQUIRED(REQUIRED) CHL_CU_OPTIONAL(OPTIONAL)};

static chl_failure load_failure;

static const char *describe(int result) {
  const char *text = NULL;
  return chl_cu.cuGetErrorString(result, &text) == CHL_CU_SUCCESS && text != NULL ? text : "failed";
}

static chl_status open_library(void) {
  const chl_status status = chl_load_symbols("libcuda.so.1", symbols, CHL_COUNT(symbols));
  if (status == CHL_OK) return CHL_OK;
  if (status == CHL_UNSUPPORTED) {
    return chl_fail(CHL_DEVICE,
                    "no NVIDIA driver was found (%s); install one, or start the container with "
                    "access to a GPU (docker run --gpus all)",
                    chl_error_message());
  }
  return chl_fail(CHL_DEVICE, "the NVIDIA driver is too old (%s); install 450.80.02 or later",
                  chl_error_message());
}

static chl_status initialise(void) {
  CHL_TRY(open_library());
  if (chl_cu.cuDriverGetVersion(&chl_cu.version) != CHL_CU_SUCCESS) chl_cu.version = 0;
  const int result = chl_cu.cuInit(0);
  switch (result) {
    case CHL_CU_SUCCESS: return CHL_OK;
    case CHL_CU_NO_DEVICE:
      return chl_fail(CHL_DEVICE,
                      "the NVIDIA driver sees no GPU; check CUDA_VISIBLE_DEVICES, and that "
                      "nvidia-smi lists one");
    case CHL_CU_STUB_LIBRARY:
      return chl_fail(CHL_DEVICE,
                      "libcuda.so.1 is the CUDA toolkit's stub, not a driver; take its 'stubs' "
                      "folder out of LD_LIBRARY_PATH");
    case CHL_CU_DRIVER_MISMATCH:
    case CHL_CU_COMPAT_NOT_SUPPORTED:
      return chl_fail(CHL_DEVICE,
                      "libcuda.so.1 does not match the NVIDIA kernel module; reboot after a driver "
                      "update, and take any CUDA 'compat' folder out of LD_LIBRARY_PATH");
    default:
      return chl_fail(CHL_DEVICE, "cuInit: %s (CUDA error %d); check that nvidia-smi works",
                      describe(result), result);
  }
}

static void load_once(void) { chl_failure_keep(&load_failure, initialise()); }

chl_status chl_cu_load(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_once);
  return chl_failure_raise(&load_failure);
}

chl_status chl_cu_check(int result, const char *function) {
  if (result == CHL_CU_SUCCESS) return CHL_OK;
  // We call nothing before cuInit has succeeded, so only a fork can have undone it.
  if (result == CHL_CU_NOT_INITIALIZED) {
    return chl_fail(CHL_DEVICE,
                    "%s: CUDA cannot be used in a process forked from one that has used it; start "
                    "the process by 'spawn' (CUDA error %d)",
                    function, result);
  }
  return chl_fail(result == CHL_CU_OUT_OF_MEMORY ? CHL_NOMEM : CHL_DEVICE, "%s: %s (CUDA error %d)",
                  function, describe(result), result);
}
