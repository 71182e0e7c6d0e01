// An aligner on a GPU. chainlat/align.h declares what can be done with it.
#ifndef CHL_ALIGN_CUDA_CUDA_ALIGNER_H
#define CHL_ALIGN_CUDA_CUDA_ALIGNER_H

#include "align/aligner.h"
#include "gpu/kernel.h"

struct chl_cuda_aligner {
  const chl_aligner *host;
  chl_gpu gpu;
  chl_gpu_module module;
  chl_gpu_kernel kernel;
  size_t scratch_limit;  // Jobs that together need more take turns, in several launches.
};

#endif
