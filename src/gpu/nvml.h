// NVIDIA's management library, opened at run time. Nothing here depends on nvml.h, whose process
// record has had three sizes.
#ifndef CHL_GPU_NVML_H
#define CHL_GPU_NVML_H

#include <stdint.h>

#include "base/error.h"

enum { CHL_NVML_VERSION_SIZE = 80 };

// The driver's release, as "550.163.01".
CHL_MUST_USE chl_status chl_nvml_driver_version(char out[CHL_NVML_VERSION_SIZE]);

// The bytes of a GPU, given by its CUDA ordinal, that NVML charges to this process: nvidia-smi's
// figure. Fails, with the reason, wherever NVML cannot tell.
CHL_MUST_USE chl_status chl_nvml_process_memory(uint64_t *out, int32_t ordinal);

#endif
