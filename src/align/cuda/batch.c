// Aligning a batch on a GPU. The host builds the graphs and reads the paths, as it does for its own
// search. The workspace holds the requests, the results, and scratch that each launch uses anew.
#include "align/cuda/cuda_aligner.h"
#include "align/cuda/plan.h"
#include "align/filler.h"
#include "base/call_checks.h"
#include "base/interrupt.h"
#include "base/macros.h"
#include "base/sized.h"
#include "gpu/memory.h"
#include "gpu/placer.h"
#include "gpu/stream.h"
#include "gpu/timeline.h"
#include "prof/ledger.h"

// Frames times states. The CPU's beam visits few of them, so it suits more. This must stay below
// the size up to which text_search.c is exact.
enum { MAX_TRELLIS = 1 << 25 };

typedef struct {
  chl_alignment *alignment;
  chl_text_graph text;
} utterance;

typedef struct {
  const chl_cuda_aligner *aligner;
  chl_align_batch batch;
  utterance *utterances;  // For each sequence. Those that have no job are empty.
  CHL_VEC(chl_align_job) jobs;
  CHL_VEC(chl_reversed_state) states;
  CHL_VEC(chl_align_arc) arcs;
  size_t frames;                      // Of all jobs.
  size_t scratch_used, scratch_size;  // By the last launch, and by the largest.
  size_t results_begin, results_end;  // In the workspace.
  char *staging;                      // The host's copy of the workspace, up to there.
  chl_viterbi_path path;
} aligning;

static void clear_utterance(utterance *self) {
  chl_alignment_free(self->alignment);
  self->alignment = NULL;
  chl_text_graph_clear(&self->text);
}

static void clear_aligning(aligning *self) {
  for (int32_t i = 0; self->utterances != NULL && i < self->batch.sequences; i++) {
    clear_utterance(&self->utterances[i]);
  }
  chl_free(self->utterances);
  chl_vec_clear(&self->jobs);
  chl_vec_clear(&self->states);
  chl_vec_clear(&self->arcs);
  chl_free(self->staging);
  chl_vec_clear(&self->path.runs);
}

// Fills zeroed `states`, and `arcs`. Returns false if too many arcs enter a state.
static bool reverse_graph(chl_reversed_state *states, chl_align_arc *arcs,
                          const chl_text_graph *text) {
  const chl_align_graph *graph = &text->graph;
  for (size_t i = 0; i < graph->arcs.size; i++) states[graph->arcs.data[i].next].end_arc++;
  for (int32_t state = 0, first = 0; (size_t)state < graph->states.size; state++) {
    const int32_t count = states[state].end_arc;
    if (count > CHL_MAX_ARCS_IN) return false;
    states[state] = (chl_reversed_state){first, first, graph->states.data[state].final_cost,
                                         text->labels.data[state].column};
    first += count;
  }
  for (int32_t source = 0; (size_t)source < graph->states.size; source++) {
    const chl_align_state *state = &graph->states.data[source];
    for (int32_t i = state->first_arc; i < state->end_arc; i++) {
      const chl_align_arc arc = graph->arcs.data[i];
      arcs[states[arc.next].end_arc++] = (chl_align_arc){source, arc.column, arc.label, arc.cost};
    }
  }
  return true;
}

static bool has_wildcards(const chl_text_graph *text) {
  for (size_t i = 0; i < text->labels.size; i++) {
    if (text->labels.data[i].unit == CHL_WILDCARD) return true;
  }
  return false;
}

// A job whose scratch is at offset 0 begins a launch.
static void place_scratch(chl_align_job *job, aligning *self) {
  const chl_units *units = self->aligner->host->units;
  if (job->has_wildcards && units->topology != CHL_UNITS_CTC) {
    job->num_loop_paths = 2 * (chl_units_count(units) + 1) + job->frames;
  }
  const size_t bytes =
      chl_placed_size((2 * sizeof(double) + (size_t)job->frames) * (size_t)job->num_states +
                      (size_t)job->num_loop_paths * sizeof(chl_loop_path));
  if (self->scratch_used + bytes > self->aligner->scratch_limit) self->scratch_used = 0;
  job->scratch_offset = self->scratch_used;
  self->scratch_used += bytes;
  self->scratch_size = CHL_MAX(self->scratch_size, self->scratch_used);
}

// Fails with CHL_LIMIT or CHL_INVALID if the sequence is one for the CPU.
static chl_status add_job(aligning *self, int32_t sequence) {
  utterance *own = &self->utterances[sequence];
  own->alignment = chl_alloc_zeroed(1, sizeof *own->alignment);
  if (own->alignment == NULL) return CHL_NOMEM;
  CHL_TRY(chl_align_begin(own->alignment, &own->text, self->aligner->host,
                          self->batch.transcripts[sequence]));
  const chl_align_graph *graph = &own->text.graph;
  chl_align_job job = {.sequence = sequence,
                       .frames = self->batch.lengths[sequence],
                       .num_states = (int32_t)graph->states.size,
                       .start = graph->start,
                       .has_wildcards = has_wildcards(&own->text),
                       .first_state = self->states.size,
                       .first_arc = self->arcs.size,
                       .first_frame = self->frames};
  if ((int64_t)job.frames * job.num_states > MAX_TRELLIS) {
    return chl_fail(CHL_LIMIT, "the trellis is too large for a GPU");
  }
  CHL_TRY(chl_vec_resize_zeroed(&self->states, job.first_state + graph->states.size));
  CHL_TRY(chl_vec_resize(&self->arcs, job.first_arc + graph->arcs.size));
  if (!reverse_graph(self->states.data + job.first_state, self->arcs.data + job.first_arc,
                     &own->text)) {
    self->states.size = job.first_state;
    self->arcs.size = job.first_arc;
    return chl_fail(CHL_LIMIT, "a word has too many pronunciations for a GPU");
  }
  place_scratch(&job, self);
  self->frames += (size_t)job.frames;
  return chl_vec_push(&self->jobs, job);
}

static chl_status check_batch(const chl_align_batch *batch) {
  CHL_TRY(chl_check_output_type(batch->outputs.type));
  if (batch->sequences < 0) {
    return chl_fail(CHL_INVALID, "there cannot be %d sequences", batch->sequences);
  }
  if (batch->sequences > 0 && (batch->lengths == NULL || batch->transcripts == NULL)) {
    return chl_fail(CHL_INVALID, "the batch lacks its lengths or its transcripts");
  }
  for (int32_t i = 0; i < batch->sequences; i++) {
    if (batch->lengths[i] >= 0) continue;
    return chl_fail(CHL_INVALID, "sequence %d cannot have %d frames", i, batch->lengths[i]);
  }
  return CHL_OK;
}

static chl_status list_jobs(aligning *self, const chl_align_batch *given) {
  const chl_aligner *host = self->aligner->host;
  const chl_align_batch *batch = &self->batch;
  CHL_TRY(chl_read_sized(&self->batch, given, chl_align_batch, stream));
  CHL_TRY(check_batch(batch));
  self->utterances = chl_alloc_zeroed((size_t)batch->sequences, sizeof *self->utterances);
  if (self->utterances == NULL) return CHL_NOMEM;
  if (host->options.allow_mismatch || batch->columns != host->units->num_columns) return CHL_OK;
  for (int32_t i = 0; i < batch->sequences; i++) {
    CHL_TRY(chl_check_interrupt());
    const chl_status status = batch->lengths[i] > 0 ? add_job(self, i) : CHL_OK;
    if (status != CHL_OK && status != CHL_LIMIT && status != CHL_INVALID) return status;
    if (status != CHL_OK) clear_utterance(&self->utterances[i]);
  }
  return CHL_OK;
}

static chl_cuda_units place_units(chl_placer *placer, const chl_aligner *host) {
  const chl_units *units = host->units;
  chl_cuda_units placed = {.is_ctc = units->topology == CHL_UNITS_CTC,
                           .has_left_context = units->has_left_context,
                           .count = chl_units_count(units),
                           .num_columns = units->num_columns,
                           .blank = units->blank,
                           .separator = units->separator,
                           .silence = units->silence,
                           .unit_cost = chl_filler_unit_cost(units)};
  if (placed.is_ctc) return placed;
  placed.columns = CHL_PLACE_VEC(placer, units->columns);
  placed.column_units = CHL_PLACE_VEC(placer, host->column_units);
  return placed;
}

static chl_align_plan lay_out(chl_placer *placer, aligning *self) {
  chl_align_plan plan = {.outputs = self->batch.outputs,
                         .units = place_units(placer, self->aligner->host)};
  plan.states = CHL_PLACE_VEC(placer, self->states);
  plan.arcs = CHL_PLACE_VEC(placer, self->arcs);
  plan.jobs = CHL_PLACE_VEC(placer, self->jobs);
  self->results_begin = placer->size;
  plan.costs = chl_place(placer, NULL, self->jobs.size * sizeof *plan.costs);
  plan.labels = chl_place(placer, NULL, self->frames * sizeof *plan.labels);
  plan.best = chl_place(placer, NULL, self->frames * sizeof *plan.best);
  plan.own = chl_place(placer, NULL, self->frames * sizeof *plan.own);
  plan.filler = chl_place(placer, NULL, self->frames * sizeof *plan.filler);
  self->results_end = placer->size;
  plan.scratch = chl_place(placer, NULL, self->scratch_size);
  return plan;
}

static size_t measure(aligning *self) {
  chl_placer placer = {0};
  if (self->jobs.size > 0) lay_out(&placer, self);
  return placer.size;
}

chl_status chl_cuda_align_workspace_size(size_t *out, const chl_cuda_aligner *aligner,
                                         const chl_align_batch *batch) {
  aligning self = {.aligner = aligner};
  const chl_status status = list_jobs(&self, batch);
  if (status == CHL_OK) *out = measure(&self);
  clear_aligning(&self);
  return status;
}

// The launches follow each other on one stream, so they can share the scratch.
static chl_status launch_jobs(const aligning *self, chl_align_plan plan) {
  const chl_gpu_kernel *kernel = &self->aligner->kernel;
  for (size_t first = 0, end = 1; first < self->jobs.size; first = end++) {
    while (end < self->jobs.size && self->jobs.data[end].scratch_offset > 0) end++;
    const chl_gpu_launch shape = {.grid = {(uint32_t)(end - first)},
                                  .block = {(uint32_t)kernel->max_threads},
                                  .shared_bytes = CHL_SCAN_BYTES,
                                  .stream = self->batch.stream};
    CHL_TRY(chl_gpu_run(kernel, &shape, (void *[]){&plan}));
    plan.jobs += end - first;
    plan.costs += end - first;
  }
  return CHL_OK;
}

static chl_status run_jobs(const aligning *self, const chl_align_plan *plan) {
  char *device = self->batch.workspace;
  chl_gpu_stream stream = self->batch.stream;
  const size_t begin = self->results_begin, bytes = self->results_end - begin;
  CHL_TRY(chl_gpu_upload(device, self->staging, begin, stream));
  CHL_TRY(chl_gpu_fill(device + begin, 0, bytes, stream));
  CHL_TRY(chl_in_gpu_range(&self->aligner->gpu, stream, "align-frames", launch_jobs(self, *plan)));
  CHL_TRY(chl_gpu_download(self->staging + begin, device + begin, bytes, stream));
  return chl_gpu_stream_finish(stream);
}

// Where the download left what is at an address of the workspace.
static const void *on_host(const aligning *self, const void *address) {
  return self->staging + ((const char *)address - (const char *)self->batch.workspace);
}

static chl_status read_runs(chl_label_runs *runs, const int32_t *labels, int32_t frames) {
  runs->size = 0;
  for (int32_t begin = 0, end = 1; begin < frames; begin = end++) {
    while (end < frames && labels[end] == labels[begin]) end++;
    CHL_TRY(chl_vec_push(runs, (chl_label_run){labels[begin], begin, end}));
  }
  return CHL_OK;
}

static chl_status read_job(aligning *self, const chl_align_plan *plan, size_t index) {
  const chl_align_job *job = &self->jobs.data[index];
  utterance *own = &self->utterances[job->sequence];
  self->path.cost = *(const double *)on_host(self, plan->costs + index);
  if (self->path.cost == INFINITY) {
    clear_utterance(own);
    return CHL_OK;
  }
  const size_t first = job->first_frame;
  CHL_TRY(read_runs(&self->path.runs, on_host(self, plan->labels + first), job->frames));
  const chl_path_context context = {&own->text, job->frames, on_host(self, plan->filler + first),
                                    on_host(self, plan->best + first),
                                    on_host(self, plan->own + first)};
  return chl_align_finish(own->alignment, self->aligner->host, &self->path, &context);
}

static chl_status align_jobs(aligning *self) {
  const chl_align_batch *batch = &self->batch;
  const chl_gpu *gpu = &self->aligner->gpu;
  const size_t needed = measure(self);
  CHL_TRY(chl_check_workspace(batch->workspace, batch->workspace_size, needed));
  if (batch->workspace == NULL || batch->outputs.data == NULL) {
    return chl_fail(CHL_INVALID, "the batch lacks its outputs or its workspace");
  }
  self->staging = chl_alloc_zeroed(self->results_end, 1);
  if (self->staging == NULL) return CHL_NOMEM;
  chl_placer placer = {.device = batch->workspace, .staging = self->staging};
  const chl_align_plan plan = lay_out(&placer, self);
  chl_ledger_add_part("align:graphs-and-paths", gpu->ordinal, batch->workspace, self->results_end);
  chl_ledger_add_part("align:trellises", gpu->ordinal, plan.scratch, self->scratch_size);
  const chl_status status = chl_on_gpu(gpu, run_jobs(self, &plan));
  chl_ledger_remove_parts(gpu->ordinal, batch->workspace, needed);
  CHL_TRY(status);
  for (size_t i = 0; i < self->jobs.size; i++) CHL_TRY(read_job(self, &plan, i));
  return CHL_OK;
}

chl_status chl_cuda_align(chl_alignment **out, const chl_cuda_aligner *aligner,
                          const chl_align_batch *batch) {
  CHL_BLOCK_RANGE("align");
  aligning self = {.aligner = aligner};
  chl_status status = list_jobs(&self, batch);
  if (status == CHL_OK && self.jobs.size > 0) status = align_jobs(&self);
  for (int32_t i = 0; status == CHL_OK && i < self.batch.sequences; i++) {
    out[i] = self.utterances[i].alignment;
    self.utterances[i].alignment = NULL;
  }
  clear_aligning(&self);
  return status;
}
