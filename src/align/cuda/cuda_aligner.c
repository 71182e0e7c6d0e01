#include "align/cuda/cuda_aligner.h"

enum { SCRATCH_LIMIT = 512 << 20 };

static chl_status load_kernel(chl_cuda_aligner *self) {
  CHL_TRY(chl_gpu_module_load(&self->module, NULL, &self->gpu, "align/cuda/kernels"));
  return chl_gpu_kernel_find(&self->kernel, &self->gpu, self->module, "chl_align_kernel");
}

chl_status chl_cuda_aligner_new(chl_cuda_aligner **out, const chl_aligner *aligner,
                                int32_t cuda_device) {
  chl_cuda_aligner *self = *out = chl_alloc(1, sizeof *self);
  if (self == NULL) return CHL_NOMEM;
  *self = (chl_cuda_aligner){.host = aligner, .scratch_limit = SCRATCH_LIMIT};
  chl_failure failure = {0};
  chl_failure_keep(&failure, chl_gpu_open(&self->gpu, cuda_device));
  if (failure.status == CHL_OK) {
    chl_failure_keep(&failure, chl_on_gpu(&self->gpu, load_kernel(self)));
  }
  if (failure.status != CHL_OK) {
    chl_cuda_aligner_free(self);
    *out = NULL;
  }
  return chl_failure_raise(&failure);
}

void chl_cuda_aligner_free(chl_cuda_aligner *aligner) {
  if (aligner == NULL) return;
  if (aligner->module != NULL && chl_gpu_enter(&aligner->gpu) == CHL_OK) {
    chl_gpu_module_free(aligner->module);
    chl_gpu_leave();
  }
  chl_gpu_close(&aligner->gpu);
  chl_free(aligner);
}
