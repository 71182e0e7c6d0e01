// The CPU back end: splits the minibatch into blocks of sequences, and runs the blocks on threads.
#include "loss/backend.h"

#include <stdatomic.h>
#include <string.h>

#include "base/macros.h"
#include "base/pool.h"
#include "loss/checkpoints.h"
#include "loss/cpu/block.h"
#include "loss/cpu/float_mode.h"
#include "loss/cpu/kernel_table.h"

typedef struct {
  const chl_isa *isa;
  chl_cpu_plan plan;
  chl_log_table log_table;
  chl_pool *pool;
  size_t num_threads;
} cpu_backend;

// Full blocks come first, in whole rounds of one for each worker. What is left is shared evenly.
typedef struct {
  size_t num_blocks, num_full;
  size_t full_size, rest_size;
  size_t num_workers;
  size_t largest_size, last_size;  // The most that a worker gets, and that the last one does.
} schedule;

// The workspace. All but the first three have a piece for each worker.
typedef struct {
  int32_t *order, *counts;
  double *cells;
  float *kept, *states, *pdfs;
  chl_lanes *scales;
} parts;

typedef struct {
  const cpu_backend *backend;
  const chl_loss_job *job;
  schedule schedule;
  parts parts;
  atomic_size_t next_block;
} computation;

static chl_status cpu_open(void **out, const chl_den_graph *graph, const chl_loss_config *config) {
  cpu_backend *self = *out = chl_alloc_zeroed(1, sizeof *self);
  if (self == NULL) return CHL_NOMEM;
  self->num_threads = (size_t)CHL_MAX(config->num_threads, 1);
  chl_log_table_init(&self->log_table);
  CHL_TRY(chl_isa_choose(&self->isa));
  CHL_TRY(chl_pool_new(&self->pool, (int)self->num_threads));
  return chl_cpu_plan_init(&self->plan, graph);
}

static void cpu_close(void *backend) {
  cpu_backend *self = backend;
  if (self == NULL) return;
  chl_pool_free(self->pool);
  chl_cpu_plan_clear(&self->plan);
  chl_free(self);
}

// The narrowest that hold `count` sequences, or else the widest.
static const chl_cpu_kernels *kernels_for(const cpu_backend *self, size_t count) {
  const chl_cpu_kernels *const *kernels = chl_cpu_kernels_of(self->isa);
  while ((size_t)kernels[0]->lanes < count && kernels[1] != NULL) kernels++;
  return kernels[0];
}

// Each worker needs alphas of its own, so a tight memory limit must use fewer workers. loss.c meets
// a limit by shortening the checkpoint interval towards the square root of the frames. The last few
// steps of that save almost nothing, so each of them also drops a worker.
static size_t allowed_workers(const cpu_backend *self, int32_t frames, int32_t interval) {
  const int32_t spare = interval - chl_shortest_interval(frames);
  const size_t most = interval == frames ? SIZE_MAX : 1 + (size_t)CHL_MAX(spare, 0);
  return self->num_threads > 1 ? CHL_MIN(self->num_threads, most) : 1;
}

static schedule make_schedule(const cpu_backend *self, const chl_batch_shape *shape,
                              int32_t interval) {
  const size_t sequences = (size_t)shape->sequences;
  const size_t workers = allowed_workers(self, shape->frames, interval);
  schedule s = {.full_size = (size_t)kernels_for(self, SIZE_MAX)->lanes};
  s.num_blocks = s.num_full = sequences / (s.full_size * workers) * workers;
  const size_t rest = sequences - s.num_full * s.full_size;
  if (rest > 0) {
    // Blocks narrower than the second kernel are no faster, unless they have one sequence each.
    const size_t worthwhile =
        rest <= workers ? rest : CHL_DIVIDE_UP(rest, (size_t)kernels_for(self, 2)->lanes);
    const size_t blocks = CHL_MIN(worthwhile, workers);
    s.rest_size = blocks > 1 ? CHL_DIVIDE_UP(rest, blocks) : rest;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a positive quotient was rounded up.
    s.num_blocks += CHL_DIVIDE_UP(rest, s.rest_size);
  }
  s.num_workers = CHL_MIN(s.num_blocks, workers);
  s.largest_size = s.num_full > 0 ? s.full_size : s.rest_size;
  s.last_size = CHL_MIN(s.largest_size, sequences - (s.num_workers - 1) * s.largest_size);
  return s;
}

// The floats in a worker's piece of each part.
typedef struct {
  size_t kept, last_kept, state_arrays, states, pdfs;
} piece_sizes;

// Stops at a size that no workspace can have, but that can still be added to.
static size_t product(size_t a, size_t b) {
  size_t result;
  return __builtin_mul_overflow(a, b, &result) ? SIZE_MAX / 4 : CHL_MIN(result, SIZE_MAX / 4);
}

static piece_sizes measure_pieces(const cpu_backend *self, const schedule *s,
                                  const chl_loss_job *job) {
  const int32_t frames = job->call.shape.frames, interval = job->interval;
  const size_t lanes = (size_t)kernels_for(self, s->largest_size)->lanes;
  const size_t slots = (size_t)chl_alpha_slots(frames, interval);
  const size_t least =
      chl_needs_guard(&job->options) ? chl_least_kept_floats(&self->plan, frames) : 0;
  return (piece_sizes){
      .kept = CHL_MAX(product(slots, chl_kept_floats(&self->plan, s->largest_size)), least),
      .last_kept = CHL_MAX(product(slots, chl_kept_floats(&self->plan, s->last_size)), least),
      .state_arrays = interval < frames ? 5 : 3,
      .states = (size_t)self->plan.num_columns * lanes,
      .pdfs = chl_padded_pdfs(&self->plan) * lanes,
  };
}

static parts take_parts(chl_workspace *workspace, const cpu_backend *self,
                        const chl_loss_job *job) {
  const chl_batch_shape *shape = &job->call.shape;
  const int32_t interval = job->interval;
  const schedule s = make_schedule(self, shape, interval);
  const piece_sizes sizes = measure_pieces(self, &s, job);
  const size_t times = (size_t)shape->frames + 1;
  parts p;
  p.order = chl_workspace_take(workspace, "loss:order", (size_t)shape->sequences, sizeof(int32_t));
  p.counts = chl_workspace_take(workspace, "loss:lengths", times + 1, sizeof(int32_t));
  p.cells = chl_workspace_take(workspace, "numerator:cells", chl_numerator_doubles(shape, interval),
                               sizeof(double));
  p.kept =
      chl_workspace_take(workspace, "denominator:alpha",
                         product(s.num_workers - 1, sizes.kept) + sizes.last_kept, sizeof(float));
  p.states = chl_workspace_take(workspace, "denominator:beta", s.num_workers * sizes.state_arrays,
                                sizes.states * sizeof(float));
  p.pdfs = chl_workspace_take(workspace, "denominator:frame", s.num_workers * 2,
                              sizes.pdfs * sizeof(float));
  p.scales =
      chl_workspace_take(workspace, "denominator:scales", s.num_workers * times, sizeof(chl_lanes));
  return p;
}

static void cpu_measure(chl_workspace *workspace, const void *self, const chl_loss_options *options,
                        const chl_batch_shape *shape, int32_t interval) {
  const chl_loss_job job = {.call.shape = *shape, .options = *options, .interval = interval};
  take_parts(workspace, self, &job);
}

static chl_den_buffers worker_buffers(const computation *work, size_t worker) {
  const int32_t frames = work->job->call.shape.frames;
  const piece_sizes sizes = measure_pieces(work->backend, &work->schedule, work->job);
  float *states = work->parts.states + worker * sizes.state_arrays * sizes.states;
  // Unless alphas are recomputed, the backward pass takes over their arrays.
  float *g = states + (sizes.state_arrays - 3) * sizes.states;
  float *pdfs = work->parts.pdfs + worker * 2 * sizes.pdfs;
  return (chl_den_buffers){
      .kept = work->parts.kept + worker * sizes.kept,
      .alpha = {states, states + sizes.states},
      .g = {g, g + sizes.states},
      .h = g + 2 * sizes.states,
      .x = pdfs,
      .posteriors = pdfs + sizes.pdfs,
      .scales = work->parts.scales + worker * ((size_t)frames + 1),
  };
}

// The shape's frames less the sequence's.
static size_t padding_frames(const computation *work, int32_t sequence) {
  const chl_loss_call *call = &work->job->call;
  const int32_t frames = chl_sequence_frames(call, work->backend->plan.num_pdfs, sequence);
  return (size_t)(call->shape.frames - CHL_MAX(frames, 0));
}

// A block takes as long as its longest sequence, so similar lengths go together: a counting sort,
// longest first.
static void sort_by_length(const computation *work) {
  const chl_batch_shape *shape = &work->job->call.shape;
  int32_t *counts = work->parts.counts;
  memset(counts, 0, ((size_t)shape->frames + 2) * sizeof *counts);
  for (int32_t s = 0; s < shape->sequences; s++) counts[padding_frames(work, s) + 1]++;
  for (size_t i = 1; i <= (size_t)shape->frames; i++) counts[i] += counts[i - 1];
  for (int32_t s = 0; s < shape->sequences; s++) {
    work->parts.order[counts[padding_frames(work, s)]++] = s;
  }
}

static chl_status run_block(const computation *work, size_t index, size_t worker) {
  const schedule *s = &work->schedule;
  const size_t full_before = CHL_MIN(index, s->num_full);
  const size_t first = full_before * s->full_size + (index - full_before) * s->rest_size;
  const size_t size = index < s->num_full ? s->full_size : s->rest_size;
  const size_t count = CHL_MIN(size, (size_t)work->job->call.shape.sequences - first);
  const chl_cpu_kernels *kernels = kernels_for(work->backend, count);
  const size_t room = worker + 1 < s->num_workers ? s->largest_size : s->last_size;
  chl_den_block block = {
      .job = work->job,
      .plan = &work->backend->plan,
      .kernels = kernels,
      .buffers = worker_buffers(work, worker),
      .stride = (size_t)kernels->lanes <= room ? (size_t)kernels->lanes : count,
      .count = (int)count,
      .sequences = work->parts.order + first,
  };
  const chl_numerator_context numerators = {work->backend->isa, &work->backend->log_table,
                                            work->job, work->parts.cells};
  return chl_compute_block(&block, &numerators);
}

// A worker starts with the block of its own number, and then takes any that are left.
static chl_status run_worker(void *context, size_t worker, int thread) {
  (void)thread;
  computation *work = context;
  const uint64_t mode = chl_get_float_mode();
  chl_set_float_mode(CHL_FLUSHING_MODE);
  chl_status status = CHL_OK;
  for (size_t index = worker; status == CHL_OK && index < work->schedule.num_blocks;
       index = work->next_block++) {
    status = run_block(work, index, worker);
  }
  chl_set_float_mode(mode);
  return status;
}

static chl_status cpu_compute(void *backend, const chl_loss_job *job, chl_workspace *workspace) {
  const cpu_backend *self = backend;
  computation work = {
      .backend = self,
      .job = job,
      .schedule = make_schedule(self, &job->call.shape, job->interval),
      .parts = take_parts(workspace, self, job),
  };
  work.next_block = work.schedule.num_workers;
  sort_by_length(&work);
  return chl_pool_run(self->pool, work.schedule.num_workers, run_worker, &work);
}

const chl_backend chl_cpu_backend = {cpu_open, cpu_close, cpu_measure, cpu_compute};
