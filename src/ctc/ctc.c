// The public face of the CTC loss: the choice of back end, and the layout of the workspace.
#include "chainlat/ctc.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "base/sized.h"
#include "ctc/arguments.h"
#include "ctc/cuda/launch.h"
#include "ctc/host.h"

enum { PART_ALIGNMENT = 128 };

// Exactly one is set.
struct chl_ctc {
  chl_ctc_host *host;
  chl_ctc_cuda *cuda;
};

static chl_status open_backend(chl_ctc *ctc, const chl_loss_config *given) {
  chl_loss_config config;
  CHL_TRY(chl_read_sized(&config, given, chl_loss_config, num_threads));
  if (config.num_threads < 0) return chl_fail(CHL_INVALID, "%d threads", config.num_threads);
  switch (config.backend) {
    case CHL_BACKEND_CUDA: return chl_ctc_cuda_new(&ctc->cuda, config.cuda_device);
    case CHL_BACKEND_CPU:
    case CHL_BACKEND_REFERENCE: return chl_ctc_host_new(&ctc->host, &config);
    default:
      return chl_fail(CHL_INVALID, "the CTC loss needs the CPU, CUDA or reference back end, not %d",
                      config.backend);
  }
}

chl_status chl_ctc_new(chl_ctc **out, const chl_loss_config *config) {
  *out = chl_alloc_zeroed(1, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  const chl_status status = open_backend(*out, config);
  if (status != CHL_OK) {
    chl_ctc_free(*out);
    *out = NULL;
  }
  return status;
}

void chl_ctc_free(chl_ctc *ctc) {
  if (ctc == NULL) return;
  chl_ctc_host_free(ctc->host);
  chl_ctc_cuda_free(ctc->cuda);
  chl_free(ctc);
}

// Offsets in the workspace, which begins with the sequences.
typedef struct {
  size_t lengths, cells, end;
} layout;

static chl_status read_call(chl_ctc_call *call, layout *parts, const chl_ctc *ctc,
                            const chl_ctc_call *given) {
  CHL_TRY(chl_read_sized(call, given, chl_ctc_call, stream));
  CHL_TRY(chl_ctc_check_shape(call));
  const size_t sequences = (size_t)call->sequences;
  const size_t integers = 2 * sequences + (size_t)chl_ctc_label_places(call);
  if ((int64_t)integers * call->frames > INT64_C(1) << 48) {
    return chl_fail(CHL_LIMIT, "the frames times the labels of a minibatch may be at most 2^48");
  }
  parts->lengths = sequences * sizeof(chl_ctc_sequence);
  parts->cells = CHL_ROUND_UP(parts->lengths + integers * sizeof(int32_t), PART_ALIGNMENT);
  parts->end = parts->cells + (ctc->cuda != NULL ? chl_ctc_cuda_cell_bytes(call)
                                                 : chl_ctc_host_cell_bytes(ctc->host, call));
  return CHL_OK;
}

chl_status chl_ctc_workspace_size(size_t *out, const chl_ctc *ctc, const chl_ctc_call *call) {
  chl_ctc_call copy;
  layout parts;
  CHL_TRY(read_call(&copy, &parts, ctc, call));
  *out = parts.end;
  return CHL_OK;
}

static chl_status start_job(chl_ctc_job *job, const chl_ctc *ctc, const chl_ctc_call *given) {
  layout parts;
  CHL_TRY(read_call(&job->call, &parts, ctc, given));
  char *workspace = job->call.workspace;
  if (job->call.log_probs.data == NULL) return chl_fail(CHL_INVALID, "log_probs is NULL");
  if (workspace == NULL || (uintptr_t)workspace % 16 != 0 || job->call.workspace_size < parts.end) {
    return chl_fail(CHL_INVALID, "the workspace must have %zu bytes and be aligned to 16",
                    parts.end);
  }
  job->sequences = job->call.workspace;
  job->lengths = (void *)(workspace + parts.lengths);
  job->labels = job->lengths + 2 * (size_t)job->call.sequences;
  job->cells = workspace + parts.cells;
  return CHL_OK;
}

chl_status chl_ctc_forward(chl_ctc *ctc, const chl_ctc_call *call) {
  chl_ctc_job job = {0};
  CHL_TRY(start_job(&job, ctc, call));
  if (job.call.loss == NULL) return chl_fail(CHL_INVALID, "loss is NULL");
  CHL_TRY(chl_ctc_check_integers(&job.call, ctc->cuda != NULL));
  return ctc->cuda != NULL ? chl_ctc_cuda_forward(ctc->cuda, &job)
                           : chl_ctc_host_forward(ctc->host, &job);
}

chl_status chl_ctc_backward(const chl_tensor *gradient, chl_ctc *ctc, const chl_ctc_call *call,
                            const void *loss_gradient, int64_t stride) {
  chl_ctc_job job = {.loss_gradient = loss_gradient, .loss_gradient_stride = stride};
  CHL_TRY(start_job(&job, ctc, call));
  if (job.call.flags & CHL_CTC_LOSS_ONLY) {
    return chl_fail(CHL_INVALID, "there is no gradient after CHL_CTC_LOSS_ONLY");
  }
  if (gradient == NULL || gradient->data == NULL || gradient->type != job.call.log_probs.type) {
    return chl_fail(CHL_INVALID, "the gradient must be a tensor of the type of log_probs");
  }
  job.gradient = *gradient;
  return ctc->cuda != NULL ? chl_ctc_cuda_backward(ctc->cuda, &job)
                           : chl_ctc_host_backward(ctc->host, &job);
}
