#include "ctc/host.h"

#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "base/pool.h"
#include "base/simd/isa.h"
#include "ctc/method.h"
#include "prof/range.h"

// With fewer labels and classes than this, over all frames, waking threads costs more than it
// saves.
enum { MIN_PARALLEL_WORK = 1 << 15 };

CHL_ISA_TABLE(chl_ctc_method, chl_ctc_vector);

struct chl_ctc_host {
  const chl_ctc_method *method;
  chl_pool *pool;
  atomic_bool pool_is_busy;
};

chl_status chl_ctc_host_new(chl_ctc_host **out, const chl_loss_config *config) {
  chl_ctc_host *host = *out = chl_alloc_zeroed(1, sizeof *host);
  if (host == NULL) return CHL_NOMEM;
  const chl_isa *isa;
  CHL_TRY(chl_isa_choose(&isa));
  host->method =
      config->backend == CHL_BACKEND_CPU ? chl_ctc_vector[isa - chl_isas] : &chl_ctc_reference;
  return chl_pool_new(&host->pool, config->num_threads);
}

void chl_ctc_host_free(chl_ctc_host *host) {
  if (host != NULL) chl_pool_free(host->pool);
  chl_free(host);
}

static const chl_ctc_method *method_for(const chl_ctc_host *host, const chl_ctc_call *call) {
  return call->log_probs.type == CHL_FLOAT64 ? &chl_ctc_reference : host->method;
}

size_t chl_ctc_host_cell_bytes(const chl_ctc_host *host, const chl_ctc_call *call) {
  return method_for(host, call)->cell_bytes(call);
}

typedef struct {
  const chl_ctc_method *method;
  const chl_ctc_job *job;
} task_context;

// A caller that finds the pool at work for another does its tasks alone.
static chl_status run_tasks(chl_ctc_host *host, const chl_ctc_job *job, chl_task *task) {
  const chl_ctc_call *call = &job->call;
  task_context context = {method_for(host, call), job};
  const int64_t columns = chl_ctc_label_places(call) + (int64_t)call->sequences * call->classes;
  const bool parallel =
      call->frames * columns >= MIN_PARALLEL_WORK && !atomic_exchange(&host->pool_is_busy, true);
  const chl_status status =
      chl_pool_run(parallel ? host->pool : NULL, (size_t)call->sequences, task, &context);
  if (parallel) atomic_store(&host->pool_is_busy, false);
  return status;
}

static void copy_targets(const chl_ctc_job *job) {
  const chl_ctc_call *call = &job->call;
  int64_t first_label = 0;
  for (int32_t n = 0; n < call->sequences; n++) {
    const int32_t num_labels = (int32_t)chl_ctc_integer(call->target_lengths, n);
    job->sequences[n] = (chl_ctc_sequence){
        .first_label = first_label,
        .frames = (int32_t)chl_ctc_integer(call->input_lengths, n),
        .num_labels = num_labels,
    };
    const int64_t first = chl_ctc_first_target(call, n, first_label);
    for (int32_t i = 0; i < num_labels; i++) {
      job->labels[first_label + i] = (int32_t)chl_ctc_integer(call->targets, first + i);
    }
    first_label += call->flags & CHL_CTC_CONCATENATED ? num_labels : call->num_labels;
  }
}

static chl_status forward_task(void *opaque, size_t n, int worker) {
  (void)worker;
  const task_context *context = opaque;
  chl_ctc_sequence *sequence = &context->job->sequences[n];
  if (sequence->num_labels > sequence->frames) {
    chl_ctc_set_loss(sequence, &context->job->call, INFINITY);
    return CHL_OK;
  }
  return sequence->frames == 0 ? CHL_OK : context->method->forward(context->job, (int32_t)n);
}

chl_status chl_ctc_host_forward(chl_ctc_host *host, const chl_ctc_job *job) {
  CHL_BLOCK_RANGE("ctc forward");
  const chl_ctc_call *call = &job->call;
  copy_targets(job);
  CHL_TRY(run_tasks(host, job, forward_task));
  double total = 0;
  for (int32_t n = 0; n < call->sequences; n++) {
    const chl_ctc_sequence *sequence = &job->sequences[n];
    if (call->reduction == CHL_REDUCE_NONE) chl_ctc_store_loss(call, n, sequence->loss);
    total += chl_ctc_weight(call, sequence) * sequence->loss;
  }
  if (call->reduction != CHL_REDUCE_NONE) chl_ctc_store_loss(call, 0, total);
  return CHL_OK;
}

static chl_status backward_task(void *opaque, size_t index, int worker) {
  (void)worker;
  const task_context *context = opaque;
  const chl_ctc_job *job = context->job;
  const int32_t n = (int32_t)index, frames = job->sequences[n].frames;
  const size_t row_bytes = (size_t)job->call.classes * chl_ctc_element_size(job->gradient.type);
  const bool is_finite = isfinite(job->sequences[n].loss);
  // Bytes of all ones are a NaN in every type.
  for (int32_t t = is_finite ? frames : 0; t < job->call.frames; t++) {
    memset(chl_ctc_row(&job->gradient, n, t), t < frames ? 0xff : 0, row_bytes);
  }
  return is_finite && frames > 0 ? context->method->backward(job, n) : CHL_OK;
}

chl_status chl_ctc_host_backward(chl_ctc_host *host, const chl_ctc_job *job) {
  return chl_in_range("ctc backward", run_tasks(host, job, backward_task));
}
