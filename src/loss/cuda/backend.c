// The CUDA back end: what is launched, and in which order.
#include "loss/backend.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/macros.h"
#include "gpu/stream.h"
#include "gpu/timeline.h"
#include "loss/checkpoints.h"
#include "loss/cuda/strategy.h"

enum { XENT_BLOCKS_PER_SEQUENCE = 8 };

typedef struct {
  chl_cuda_device device;
  chl_gpu_kernel numerator, results, balance, xent;
  chl_gpu_event forked, numerator_done;
  pthread_mutex_t launching;  // Calls from several threads share the events and our stream.
  int32_t num_pdfs;
  const chl_cuda_strategy *strategy;
  void *strategy_state;
} cuda;

static chl_status open_strategy(cuda *self, const chl_cuda_strategy *strategy,
                                const chl_den_graph *graph, chl_cuda_handicap handicap) {
  if (self->strategy != NULL) self->strategy->close(self->strategy_state);
  self->strategy = strategy;
  return strategy->open(&self->strategy_state, &self->device, graph, handicap);
}

static chl_status choose_strategy(cuda *self, const chl_den_graph *graph) {
  const char *forced = getenv("CHAINLAT_CUDA_PLAN");
  if (forced == NULL || *forced == '\0') forced = "team";
  const bool streamed = strcmp(forced, "team-streamed") == 0;
  const chl_cuda_handicap handicap = {streamed || strcmp(forced, "team-narrow") == 0, streamed};
  if (handicap.few_blocks || strcmp(forced, "team") == 0) {
    const chl_status status = open_strategy(self, &chl_team_strategy, graph, handicap);
    if (status != CHL_LIMIT) return status;
    chl_log(1, "working arc by arc: %s", chl_error_message());
  } else if (strcmp(forced, "plain") != 0) {
    return chl_fail(CHL_INVALID,
                    "CHAINLAT_CUDA_PLAN is %s, not team, team-narrow, team-streamed or plain",
                    forced);
  }
  return open_strategy(self, &chl_plain_strategy, graph, handicap);
}

static chl_status load(cuda *self, const chl_den_graph *graph) {
  chl_cuda_device *device = &self->device;
  CHL_TRY(chl_gpu_module_load(&device->module, NULL, &device->gpu, "loss/cuda/kernels"));
  CHL_TRY(
      chl_gpu_kernel_find(&self->numerator, &device->gpu, device->module, "chl_numerator_kernel"));
  CHL_TRY(chl_gpu_kernel_find(&self->results, &device->gpu, device->module, "chl_results_kernel"));
  CHL_TRY(chl_gpu_kernel_find(&self->balance, &device->gpu, device->module, "chl_balance_kernel"));
  CHL_TRY(chl_gpu_kernel_find(&self->xent, &device->gpu, device->module, "chl_xent_kernel"));
  CHL_TRY(chl_gpu_kernel_prefer_shared(&self->numerator));
  CHL_TRY(chl_gpu_stream_new(&device->stream));
  CHL_TRY(chl_gpu_event_new(&self->forked, false));
  CHL_TRY(chl_gpu_event_new(&self->numerator_done, false));
  return choose_strategy(self, graph);
}

static chl_status cuda_open(void **out, const chl_den_graph *graph, const chl_loss_config *config) {
  if (graph->exact) return chl_fail(CHL_UNSUPPORTED, "the CUDA back end has no exact denominator");
  cuda *self = *out = chl_alloc_zeroed(1, sizeof *self);
  if (self == NULL) return CHL_NOMEM;
  pthread_mutex_init(&self->launching, NULL);
  self->num_pdfs = graph->num_pdfs;
  CHL_TRY(chl_gpu_open(&self->device.gpu, config->cuda_device));
  return chl_on_gpu(&self->device.gpu, load(self, graph));
}

static void cuda_close(void *opaque) {
  cuda *self = opaque;
  if (self == NULL) return;
  if (self->device.gpu.context != NULL && chl_gpu_enter(&self->device.gpu) == CHL_OK) {
    if (self->strategy != NULL) self->strategy->close(self->strategy_state);
    chl_gpu_event_free(self->forked);
    chl_gpu_event_free(self->numerator_done);
    chl_gpu_stream_free(self->device.stream);
    chl_gpu_module_free(self->device.module);
    chl_gpu_leave();
  }
  chl_gpu_close(&self->device.gpu);
  pthread_mutex_destroy(&self->launching);
  chl_free(self);
}

static void take_parts(chl_cuda_run *run, chl_workspace *workspace, const cuda *self) {
  chl_gpu_job *job = &run->job;
  const chl_batch_shape *shape = &job->call.shape;
  const size_t sequences = (size_t)shape->sequences, times = (size_t)shape->frames + 1;
  job->num_pdfs = self->num_pdfs;
  job->cells = chl_workspace_take(workspace, "numerator:cells", (size_t)shape->numerator_cells,
                                  3 * (times + 2) * sizeof(double));
  job->numerator_scores =
      chl_workspace_take(workspace, "numerator:scores", sequences, sizeof(double));
  job->scales =
      chl_workspace_take(workspace, "denominator:scales", sequences * times, sizeof(float));
  job->residuals =
      chl_workspace_take(workspace, "denominator:residuals", sequences * times, sizeof(int32_t));
  self->strategy->take_parts(run, workspace, self->strategy_state);
}

static void cuda_measure(chl_workspace *workspace, const void *self, const chl_batch_shape *shape,
                         int32_t interval) {
  chl_cuda_run run = {.job = {.call.shape = *shape, .interval = interval}};
  take_parts(&run, workspace, self);
}

static chl_status launch_numerator(const cuda *self, chl_gpu_job *job) {
  chl_gpu_stream stream = self->device.stream;
  int32_t shared_bytes = CHL_NUMERATOR_SHARED_BYTES;
  const chl_gpu_launch launch = {.grid = {(uint32_t)job->call.shape.sequences},
                                 .block = {CHL_NUMERATOR_THREADS},
                                 .shared_bytes = (uint32_t)shared_bytes,
                                 .stream = stream};
  return chl_in_gpu_range(&self->device.gpu, stream, "numerator",
                          chl_gpu_run(&self->numerator, &launch, (void *[]){job, &shared_bytes}));
}

// The numerator is a short chain of dependent steps, so it runs beside the first forward pass, in
// the registers and shared memory that this leaves.
static chl_status run_numerator_beside(const cuda *self, chl_gpu_job *job) {
  CHL_TRY(chl_gpu_stream_wait(self->device.stream, self->forked));
  CHL_TRY(launch_numerator(self, job));
  CHL_TRY(chl_gpu_event_record(self->numerator_done, self->device.stream));
  return chl_gpu_stream_wait(job->call.stream, self->numerator_done);
}

static chl_status run_pass(const cuda *self, chl_cuda_run *run, const char *name, bool backward) {
  return chl_in_gpu_range(&self->device.gpu, run->job.call.stream, name,
                          self->strategy->run_pass(run, self->strategy_state, backward));
}

static chl_status run_wave(const cuda *self, chl_cuda_run *run) {
  const chl_loss_call *call = &run->job.call;
  chl_gpu_pass *pass = &run->pass;
  pass->begin = pass->recomputing = 0;
  pass->end = call->shape.frames;
  CHL_TRY(run_pass(self, run, "forward", false));
  if (pass->first_sequence == 0) CHL_TRY(run_numerator_beside(self, &run->job));
  const chl_gpu_launch launch = {.grid = {(uint32_t)pass->num_sequences},
                                 .block = {CHL_RESULT_THREADS},
                                 .shared_bytes = CHL_WARP * sizeof(double),
                                 .stream = call->stream};
  CHL_TRY(chl_gpu_run(&self->results, &launch, (void *[]){&run->job, pass}));
  for (; call->derivative.data != NULL && pass->end > 0; pass->end = pass->begin) {
    pass->begin = chl_segment_begin(pass->end - 1, run->job.interval);
    if (pass->recomputing) CHL_TRY(run_pass(self, run, "recompute", false));
    CHL_TRY(run_pass(self, run, "backward", true));
    pass->recomputing = 1;
  }
  return CHL_OK;
}

static chl_status run_waves(const cuda *self, chl_cuda_run *run) {
  chl_gpu_pass *pass = &run->pass;
  const int32_t sequences = run->job.call.shape.sequences;
  for (; pass->first_sequence < sequences; pass->first_sequence += pass->num_sequences) {
    pass->num_sequences = CHL_MIN(run->wave_sequences, sequences - pass->first_sequence);
    CHL_TRY(run_wave(self, run));
  }
  const chl_loss_call *call = &run->job.call;
  if (call->derivative.data == NULL || call->derivative.type != CHL_FLOAT32) return CHL_OK;
  const chl_gpu_launch launch = {
      .grid = {(uint32_t)sequences}, .block = {CHL_RESULT_THREADS}, .stream = call->stream};
  return chl_gpu_run(&self->balance, &launch, (void *[]){&run->job});
}

static chl_status launch_all(const cuda *self, chl_cuda_run *run) {
  const chl_loss_call *call = &run->job.call;
  CHL_TRY(chl_gpu_event_record(self->forked, call->stream));
  CHL_TRY(chl_in_gpu_range(&self->device.gpu, call->stream, "denominator", run_waves(self, run)));
  if (call->xent_derivative.data == NULL) return CHL_OK;
  const chl_gpu_launch launch = {
      .grid = {(uint32_t)call->shape.sequences, XENT_BLOCKS_PER_SEQUENCE},
      .block = {CHL_RESULT_THREADS},
      .stream = call->stream};
  return chl_in_gpu_range(&self->device.gpu, call->stream, "xent",
                          chl_gpu_run(&self->xent, &launch, (void *[]){&run->job}));
}

static chl_status cuda_compute(void *opaque, const chl_loss_job *job, chl_workspace *workspace) {
  cuda *self = opaque;
  chl_cuda_run run = {
      .job = {.call = job->call, .options = job->options, .interval = job->interval}};
  take_parts(&run, workspace, self);
  pthread_mutex_lock(&self->launching);
  const chl_status status = chl_on_gpu(&self->device.gpu, launch_all(self, &run));
  pthread_mutex_unlock(&self->launching);
  return status;
}

const chl_backend chl_cuda_backend = {cuda_open, cuda_close, cuda_measure, cuda_compute};
