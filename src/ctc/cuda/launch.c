#include "ctc/cuda/launch.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "ctc/cuda/layout.h"
#include "ctc/cuda/upload.h"
#include "gpu/kernel.h"
#include "gpu/timeline.h"

enum { NUM_TYPES = CHL_FLOAT64 + 1, WARPS_PER_MULTIPROCESSOR = 32 };

struct chl_ctc_cuda {
  chl_gpu gpu;
  chl_gpu_module module;
  chl_gpu_kernel recursion[NUM_TYPES], gradient[NUM_TYPES], reduce;
};

static chl_status find_kernels(chl_ctc_cuda *self) {
  static const char *const names[NUM_TYPES][2] = {
      [CHL_FLOAT32] = {"chl_ctc_recursion_float32", "chl_ctc_gradient_float32"},
      [CHL_FLOAT16] = {"chl_ctc_recursion_float16", "chl_ctc_gradient_float16"},
      [CHL_BFLOAT16] = {"chl_ctc_recursion_bfloat16", "chl_ctc_gradient_bfloat16"},
      [CHL_FLOAT64] = {"chl_ctc_recursion_float64", "chl_ctc_gradient_float64"},
  };
  for (int type = 0; type < NUM_TYPES; type++) {
    CHL_TRY(chl_gpu_kernel_find(&self->recursion[type], &self->gpu, self->module, names[type][0]));
    CHL_TRY(chl_gpu_kernel_find(&self->gradient[type], &self->gpu, self->module, names[type][1]));
  }
  return chl_gpu_kernel_find(&self->reduce, &self->gpu, self->module, "chl_ctc_reduce");
}

chl_status chl_ctc_cuda_new(chl_ctc_cuda **out, int32_t ordinal) {
  chl_ctc_cuda *self = *out = chl_alloc_zeroed(1, sizeof *self);
  if (self == NULL) return CHL_NOMEM;
  CHL_TRY(chl_gpu_open_module(&self->gpu, &self->module, ordinal, "ctc/cuda/kernels"));
  return chl_on_gpu(&self->gpu, find_kernels(self));
}

void chl_ctc_cuda_free(chl_ctc_cuda *cuda) {
  if (cuda == NULL) return;
  chl_gpu_close_module(&cuda->gpu, cuda->module);
  chl_free(cuda);
}

static uint32_t real_bytes(const chl_ctc_call *call) {
  return call->log_probs.type == CHL_FLOAT64 ? sizeof(double) : sizeof(float);
}

size_t chl_ctc_cuda_cell_bytes(const chl_ctc_call *call) {
  const int64_t stored = call->flags & CHL_CTC_LOSS_ONLY ? 0 : 2 * chl_ctc_direction_pairs(call);
  return (size_t)(chl_ctc_boundary_pairs(call) + stored) * 4 * real_bytes(call);
}

// Any number gives the same result. Of concatenated targets we may know only the mean length, and
// allow for twice that.
static uint32_t strip_threads(const chl_ctc_call *call) {
  int64_t labels = CHL_MIN(call->num_labels, call->frames);
  if (call->flags & CHL_CTC_CONCATENATED) {
    labels = CHL_MIN(labels, 2 * call->num_labels / call->sequences);
  }
  return (uint32_t)CHL_MIN(CHL_ROUND_UP(labels + 1, CHL_WARP), CHL_CTC_MAX_STRIP);
}

static chl_status run_forward(const chl_ctc_cuda *self, chl_ctc_job *job) {
  const chl_ctc_call *call = &job->call;
  CHL_TRY(chl_ctc_upload_integers(job));
  const uint32_t threads = strip_threads(call);
  const chl_gpu_launch recursion = {
      .grid = {(uint32_t)call->sequences, call->flags & CHL_CTC_LOSS_ONLY ? 1 : 2},
      .block = {threads},
      .shared_bytes = threads / CHL_WARP * CHL_CTC_MAILBOX_REALS * real_bytes(call),
      .stream = call->stream};
  CHL_TRY(chl_gpu_run(&self->recursion[call->log_probs.type], &recursion, (void *[]){job}));
  const chl_gpu_launch reduce = {.grid = {1},
                                 .block = {CHL_CTC_SUM_THREADS},
                                 .shared_bytes = CHL_WARP * sizeof(double),
                                 .stream = call->stream};
  return chl_gpu_run(&self->reduce, &reduce, (void *[]){job});
}

// A frame's tiles are shared among warps only if there are too few frames to fill the GPU, as each
// of those warps reads all the frame's alphas and betas.
static chl_status run_backward(const chl_ctc_cuda *self, chl_ctc_job *job) {
  const chl_ctc_call *call = &job->call;
  const int32_t rows = call->frames * call->sequences;
  const int32_t tiles = CHL_DIVIDE_UP(call->classes, CHL_CTC_TILE);
  const int32_t sharers = CHL_DIVIDE_UP(self->gpu.multiprocessors * WARPS_PER_MULTIPROCESSOR, rows);
  const uint32_t tile_bytes = (uint32_t)CHL_MIN(call->classes, CHL_CTC_TILE) * real_bytes(call);
  const chl_gpu_launch launch = {
      .grid = {(uint32_t)CHL_DIVIDE_UP(rows, CHL_CTC_ROWS), (uint32_t)CHL_MIN(tiles, sharers)},
      .block = {CHL_CTC_ROWS * CHL_WARP},
      .shared_bytes = CHL_CTC_ROWS * tile_bytes,
      .stream = call->stream};
  return chl_gpu_run(&self->gradient[call->log_probs.type], &launch, (void *[]){job});
}

chl_status chl_ctc_cuda_forward(const chl_ctc_cuda *cuda, chl_ctc_job *job) {
  const chl_gpu *gpu = &cuda->gpu;
  return chl_on_gpu(gpu,
                    chl_in_gpu_range(gpu, job->call.stream, "ctc forward", run_forward(cuda, job)));
}

chl_status chl_ctc_cuda_backward(const chl_ctc_cuda *cuda, chl_ctc_job *job) {
  const chl_gpu *gpu = &cuda->gpu;
  return chl_on_gpu(
      gpu, chl_in_gpu_range(gpu, job->call.stream, "ctc backward", run_backward(cuda, job)));
}
