#include "align/cuda/cuda_aligner.h"

enum { SCRATCH_LIMIT = 512 << 20 };

static chl_status open_device(chl_cuda_aligner *self, int32_t cuda_device) {
  CHL_TRY(chl_gpu_open_module(&self->gpu, &self->module, cuda_device, "align/cuda/kernels"));
  return chl_on_gpu(
      &self->gpu, chl_gpu_kernel_find(&self->kernel, &self->gpu, self->module, "chl_align_kernel"));
}

chl_status chl_cuda_aligner_new(chl_cuda_aligner **out, const chl_aligner *aligner,
                                int32_t cuda_device) {
  chl_cuda_aligner *self = *out = chl_alloc(1, sizeof *self);
  if (self == NULL) return CHL_NOMEM;
  *self = (chl_cuda_aligner){.host = aligner, .scratch_limit = SCRATCH_LIMIT};
  chl_failure failure = {0};
  chl_failure_keep(&failure, open_device(self, cuda_device));
  if (failure.status != CHL_OK) {
    chl_cuda_aligner_free(self);
    *out = NULL;
  }
  return chl_failure_raise(&failure);
}

void chl_cuda_aligner_free(chl_cuda_aligner *aligner) {
  if (aligner == NULL) return;
  chl_gpu_close_module(&aligner->gpu, aligner->module);
  chl_free(aligner);
}
