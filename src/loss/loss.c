// The loss's public functions: argument checks, the choice of back end, and the memory limit.
#include "base/log.h"
#include "base/macros.h"
#include "base/number.h"
#include "base/sized.h"
#include "base/tensor.h"
#include "loss/backend.h"
#include "loss/checkpoints.h"
#include "prof/ledger.h"
#include "prof/range.h"

struct chl_loss {
  chl_den_graph graph;
  int32_t kind;
  int32_t device;  // For the memory profiler.
  const chl_backend *backend;
  void *state;
};

static const chl_backend *const backends[] = {
    [CHL_BACKEND_CPU] = &chl_cpu_backend,
    [CHL_BACKEND_CUDA] = &chl_cuda_backend,
    [CHL_BACKEND_REFERENCE] = &chl_reference_backend,
};

static chl_status open_backend(chl_loss *loss, int32_t kind, const chl_loss_config *config) {
  loss->kind = kind;
  loss->device = kind == CHL_BACKEND_CUDA ? config->cuda_device : CHL_DEVICE_CPU;
  loss->backend = backends[kind];
  const chl_status status = loss->backend->open(&loss->state, &loss->graph, config);
  if (status != CHL_OK) {
    loss->backend->close(loss->state);
    loss->backend = loss->state = NULL;
  }
  return status;
}

static chl_status prepare(chl_loss *loss, const chl_fst *denominator, int32_t num_pdfs,
                          const chl_loss_config *given) {
  chl_loss_config config;
  CHL_TRY(chl_read_sized(&config, given, chl_loss_config, num_threads));
  if (config.backend < 0 || config.backend >= (int32_t)CHL_COUNT(backends)) {
    return chl_fail(CHL_INVALID, "there is no back end %d", config.backend);
  }
  if (config.num_threads < 0) return chl_fail(CHL_INVALID, "%d threads", config.num_threads);
  config.num_threads = CHL_MAX(config.num_threads, 1);
  if (denominator == NULL) return chl_fail(CHL_INVALID, "the denominator graph is NULL");
  CHL_TRY(chl_den_graph_init(&loss->graph, denominator, num_pdfs, config.exact != 0));
  if (config.backend != CHL_BACKEND_AUTO) return open_backend(loss, config.backend, &config);
  const chl_status status = open_backend(loss, CHL_BACKEND_CUDA, &config);
  if (status != CHL_DEVICE && status != CHL_UNSUPPORTED) return status;
  chl_log(1, "using the CPU: %s", chl_error_message());
  return open_backend(loss, CHL_BACKEND_CPU, &config);
}

chl_status chl_loss_new(chl_loss **out, const chl_fst *denominator, int32_t num_pdfs,
                        const chl_loss_config *config) {
  *out = chl_alloc_zeroed(1, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  const chl_status status =
      chl_in_range("prepare graph", prepare(*out, denominator, num_pdfs, config));
  if (status != CHL_OK) {
    chl_loss_free(*out);
    *out = NULL;
  }
  return status;
}

void chl_loss_free(chl_loss *loss) {
  if (loss == NULL) return;
  if (loss->backend != NULL) loss->backend->close(loss->state);
  chl_den_graph_clear(&loss->graph);
  chl_free(loss);
}

int32_t chl_loss_backend(const chl_loss *loss) { return loss->kind; }

static chl_status check_coefficient(const char *name, float value) {
  if (value >= 0 && isfinite(value)) return CHL_OK;
  return chl_fail(CHL_INVALID, "%s is %g, but must be finite and not negative", name, value);
}

static chl_status read_options(chl_loss_options *out, const chl_loss_options *given,
                               const chl_loss *loss) {
  CHL_TRY(chl_read_sized(out, given, chl_loss_options, memory_limit));
  if (!(out->leaky_hmm_coefficient >= 0 && out->leaky_hmm_coefficient <= 1)) {
    return chl_fail(CHL_INVALID, "the leaky-HMM coefficient is %g, but must be from 0 to 1",
                    out->leaky_hmm_coefficient);
  }
  CHL_TRY(check_coefficient("l2_regularize", out->l2_regularize));
  CHL_TRY(check_coefficient("out_of_range_regularize", out->out_of_range_regularize));
  if (loss->graph.exact) out->leaky_hmm_coefficient = out->out_of_range_regularize = 0;
  return CHL_OK;
}

// With room to align a workspace that starts anywhere.
static size_t measure(const chl_loss *loss, const chl_loss_options *options,
                      const chl_batch_shape *shape, int32_t interval) {
  chl_workspace workspace = {0};
  loss->backend->measure(&workspace, loss->state, options, shape, interval);
  return workspace.used > PTRDIFF_MAX ? SIZE_MAX : workspace.used + CHL_WORKSPACE_ALIGNMENT;
}

// The longest checkpoint interval that keeps to the limit, since it recomputes the least.
static chl_status choose_interval(int32_t *interval, size_t *size, const chl_loss *loss,
                                  const chl_batch_shape *shape, const chl_loss_options *options) {
  if (shape->sequences < 1 || shape->frames < 1 || shape->frames == INT32_MAX ||
      shape->numerator_cells < 0) {
    return chl_fail(CHL_INVALID, "a minibatch cannot have %d sequences of %d frames",
                    shape->sequences, shape->frames);
  }
  *interval = shape->frames;
  *size = measure(loss, options, shape, *interval);
  const uint64_t limit = options->memory_limit > 0 ? options->memory_limit : PTRDIFF_MAX;
  if (*size <= limit) return CHL_OK;

  int32_t fits = chl_shortest_interval(shape->frames), too_long = shape->frames;
  const size_t least = CHL_MIN(measure(loss, options, shape, fits), *size);
  if (least > limit) {
    char needed[CHL_NUMBER_SIZE], allowed[CHL_NUMBER_SIZE];
    return chl_fail(CHL_LIMIT,
                    "%d sequences of %d frames need at least %zu bytes (%s) of workspace, but the "
                    "memory limit is %s",
                    shape->sequences, shape->frames, least, chl_format_size(needed, least),
                    chl_format_size(allowed, limit));
  }
  while (too_long - fits > 1) {
    const int32_t middle = fits + (too_long - fits) / 2;
    *(measure(loss, options, shape, middle) <= limit ? &fits : &too_long) = middle;
  }
  *interval = fits;
  *size = measure(loss, options, shape, fits);
  return CHL_OK;
}

chl_status chl_loss_workspace_size(size_t *out, const chl_loss *loss,
                                   const chl_loss_options *options, const chl_batch_shape *shape) {
  chl_loss_options known;
  CHL_TRY(read_options(&known, options, loss));
  int32_t interval;
  return choose_interval(&interval, out, loss, shape, &known);
}

// Whether rows lie sequence after sequence or frame after frame, with or without gaps.
static bool rows_are_apart(const chl_tensor *tensor, const chl_batch_shape *shape,
                           int32_t num_pdfs) {
  const double sequence = shape->sequences > 1 ? fabs((double)tensor->sequence_stride) : INFINITY;
  const double frame = shape->frames > 1 ? fabs((double)tensor->frame_stride) : INFINITY;
  return (frame >= num_pdfs &&
          (isinf(frame) ? sequence >= num_pdfs
                        : sequence >= frame * (shape->frames - 1) + num_pdfs)) ||
         (sequence >= num_pdfs && frame >= sequence * (shape->sequences - 1) + num_pdfs);
}

static chl_status check_tensor(const char *name, const chl_tensor *tensor, const chl_loss *loss,
                               const chl_loss_call *call) {
  if (tensor->data == NULL) return CHL_OK;
  if (tensor->type < CHL_FLOAT32 || tensor->type > CHL_BFLOAT16) {
    return chl_fail(CHL_INVALID, "the %s tensor has the unknown type %d", name, tensor->type);
  }
  if ((uintptr_t)tensor->data % chl_element_size(tensor->type) != 0) {
    return chl_fail(CHL_INVALID, "the %s tensor is not aligned to its elements", name);
  }
  if (tensor == &call->outputs) return CHL_OK;
  if (tensor->data == call->outputs.data) {
    return chl_fail(CHL_INVALID, "the %s tensor must not overlap the outputs", name);
  }
  if (!rows_are_apart(tensor, &call->shape, loss->graph.num_pdfs)) {
    return chl_fail(CHL_INVALID, "strides of %lld and %lld make rows of the %s tensor overlap",
                    (long long)tensor->sequence_stride, (long long)tensor->frame_stride, name);
  }
  return CHL_OK;
}

static chl_status check_call(const chl_loss *loss, const chl_loss_call *call, size_t needed) {
  if (call->packed == NULL || call->outputs.data == NULL || call->results == NULL) {
    return chl_fail(CHL_INVALID, "the packed minibatch, outputs and results must all be given");
  }
  if ((uintptr_t)call->packed % 16 != 0 || (uintptr_t)call->results % 8 != 0) {
    return chl_fail(CHL_INVALID,
                    "the packed minibatch must be aligned to 16, and the results to 8");
  }
  if (call->workspace == NULL || call->workspace_size < needed) {
    return chl_fail(CHL_INVALID, "the workspace has %zu bytes, but %zu are needed",
                    call->workspace == NULL ? 0 : call->workspace_size, needed);
  }
  CHL_TRY(check_tensor("output", &call->outputs, loss, call));
  CHL_TRY(check_tensor("derivative", &call->derivative, loss, call));
  return check_tensor("xent derivative", &call->xent_derivative, loss, call);
}

chl_status chl_loss_compute(chl_loss *loss, const chl_loss_options *options,
                            const chl_loss_call *call) {
  chl_loss_job job;
  size_t needed;
  CHL_TRY(read_options(&job.options, options, loss));
  CHL_TRY(chl_read_sized(&job.call, call, chl_loss_call, stream));
  CHL_TRY(choose_interval(&job.interval, &needed, loss, &job.call.shape, &job.options));
  CHL_TRY(check_call(loss, &job.call, needed));

  const size_t padding = -(uintptr_t)job.call.workspace % CHL_WORKSPACE_ALIGNMENT;
  chl_workspace workspace = {.base = (char *)job.call.workspace + padding, .device = loss->device};
  const chl_status status =
      chl_in_range("loss", loss->backend->compute(loss->state, &job, &workspace));
  chl_ledger_remove_parts(loss->device, job.call.workspace, job.call.workspace_size);
  return status;
}
