// The public calls of the CTC aligner: checks, and the choice of device.
#include "align/ctc/cpu.h"
#include "align/ctc/trellis.h"
#include "base/alloc.h"
#include "base/call_checks.h"
#include "base/macros.h"
#include "base/simd/isa.h"
#include "base/sized.h"
#include "gpu/kernel.h"
#include "prof/range.h"

// Keeps indexes, with their padding, well within 32 bits.
enum { MAX_LENGTH = 1 << 26 };

CHL_ISA_TABLE(chl_trellis_kernel, chl_trellis_kernels);

struct chl_ctc_aligner {
  chl_trellis_step *step;  // NULL on CUDA.
  chl_gpu gpu;
  chl_gpu_module module;
  chl_gpu_kernel kernel;
};

static chl_status open_device(chl_ctc_aligner *self, int32_t backend, int32_t cuda_device) {
  if (backend == CHL_BACKEND_CUDA) {
    CHL_TRY(chl_gpu_open_module(&self->gpu, &self->module, cuda_device, "align/ctc/kernels"));
    return chl_on_gpu(&self->gpu, chl_gpu_kernel_find(&self->kernel, &self->gpu, self->module,
                                                      "chl_ctc_align_kernel"));
  }
  if (backend != CHL_BACKEND_CPU) {
    return chl_fail(CHL_INVALID, "the back end must be CHL_BACKEND_CPU or CHL_BACKEND_CUDA");
  }
  const chl_isa *isa;
  CHL_TRY(chl_isa_choose(&isa));
  self->step = chl_trellis_kernels[isa - chl_isas]->step;
  return CHL_OK;
}

chl_status chl_ctc_aligner_new(chl_ctc_aligner **out, int32_t backend, int32_t cuda_device) {
  *out = chl_alloc_zeroed(1, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  chl_failure failure = {0};
  chl_failure_keep(&failure, open_device(*out, backend, cuda_device));
  if (failure.status != CHL_OK) {
    chl_ctc_aligner_free(*out);
    *out = NULL;
  }
  return chl_failure_raise(&failure);
}

void chl_ctc_aligner_free(chl_ctc_aligner *aligner) {
  if (aligner == NULL) return;
  chl_gpu_close_module(&aligner->gpu, aligner->module);
  chl_free(aligner);
}

static chl_status measure(size_t *bytes, chl_ctc_align_call *call, const chl_ctc_aligner *aligner,
                          const chl_ctc_align_call *given) {
  CHL_TRY(chl_read_sized(call, given, chl_ctc_align_call, stream));
  if (call->sequences < 0 || call->frames < 0 || call->target_width < 0) {
    return chl_fail(CHL_INVALID, "there cannot be %d sequences of %d frames and %d targets",
                    call->sequences, call->frames, call->target_width);
  }
  if (call->frames > MAX_LENGTH || call->target_width > MAX_LENGTH) {
    return chl_fail(CHL_LIMIT, "there are %d frames and %d targets; the limit is %d", call->frames,
                    call->target_width, MAX_LENGTH);
  }
  if (aligner->step != NULL) {
    *bytes = chl_ctc_align_cpu_workspace(call);
    return CHL_OK;
  }
  const size_t each =
      sizeof(float) * (size_t)(chl_cuda_move_words(call) + 2 * (int64_t)call->frames);
  if (!__builtin_mul_overflow(each, (size_t)call->sequences, bytes)) return CHL_OK;
  return chl_fail(CHL_LIMIT, "the workspace would be larger than any memory");
}

chl_status chl_ctc_align_workspace_size(size_t *out, const chl_ctc_aligner *aligner,
                                        const chl_ctc_align_call *call) {
  chl_ctc_align_call copy;
  return measure(out, &copy, aligner, call);
}

static chl_status check_call(const chl_ctc_align_call *call, size_t needed) {
  if (call->blank < 0 || call->blank >= call->columns) {
    return chl_fail(CHL_INVALID, "the blank is %d, but there are %d columns", call->blank,
                    call->columns);
  }
  if (call->log_probs.type != CHL_FLOAT32) {
    return chl_fail(CHL_UNSUPPORTED, "the log-probabilities must be CHL_FLOAT32");
  }
  CHL_TRY(chl_check_workspace(call->workspace, call->workspace_size, needed));
  if (call->sequences == 0) return CHL_OK;
  const bool lacks_frames =
      call->log_probs.data == NULL || call->labels == NULL || call->scores == NULL;
  if (call->statuses == NULL || call->workspace == NULL || (call->frames > 0 && lacks_frames) ||
      (call->target_width > 0 && call->targets == NULL)) {
    return chl_fail(CHL_INVALID, "only the lengths and the stream may be NULL");
  }
  return CHL_OK;
}

chl_status chl_ctc_align(const chl_ctc_aligner *aligner, const chl_ctc_align_call *call) {
  CHL_BLOCK_RANGE("ctc-align");
  chl_ctc_align_call own;
  size_t needed;
  CHL_TRY(measure(&needed, &own, aligner, call));
  CHL_TRY(check_call(&own, needed));
  if (own.sequences == 0) return CHL_OK;
  if (aligner->step != NULL) return chl_ctc_align_on_cpu(&own, aligner->step);
  const int32_t places = CHL_ROUND_UP(own.target_width + 1, CHL_WARP);
  const uint32_t threads = (uint32_t)CHL_MIN(places, aligner->kernel.max_threads);
  const chl_gpu_launch launch = {.grid = {(uint32_t)own.sequences},
                                 .block = {threads},
                                 .shared_bytes = (2 * threads + 2) * sizeof(float),
                                 .stream = own.stream};
  return chl_on_gpu(&aligner->gpu, chl_gpu_run(&aligner->kernel, &launch, (void *[]){&own}));
}
