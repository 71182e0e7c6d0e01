// The host's side of plain.cuh.
#include "base/macros.h"
#include "loss/checkpoints.h"
#include "loss/cuda/strategy.h"

typedef struct {
  int32_t num_states, multiprocessors;
  chl_gpu_kernel kernels[2];  // These pairs are forward, then backward.
  size_t begin[2], arcs[2], initial;
  chl_gpu_buffer graph;
} plain;

// Lists each state's outgoing arcs for the backward pass, or its incoming ones.
static void list_arcs(int64_t *begin, chl_plain_arc *arcs, const chl_den_graph *graph,
                      bool outgoing) {
  for (int32_t state = 0; state < graph->num_states; state++) {
    for (size_t a = graph->arc_begin[state]; a < graph->arc_begin[state + 1]; a++) {
      begin[outgoing ? state : graph->arcs[a].next]++;
    }
  }
  for (int32_t state = 0; state < graph->num_states; state++) begin[state + 1] += begin[state];
  for (int32_t state = 0; state < graph->num_states; state++) {
    for (size_t a = graph->arc_begin[state]; a < graph->arc_begin[state + 1]; a++) {
      const chl_den_arc arc = graph->arcs[a];
      arcs[--begin[outgoing ? state : arc.next]] =
          (chl_plain_arc){outgoing ? arc.next : state, arc.pdf, arc.prob};
    }
  }
}

static chl_status upload_graph(plain *self, chl_cuda_arrays *arrays, const chl_cuda_device *device,
                               const chl_den_graph *graph) {
  const size_t num_states = (size_t)graph->num_states, num_arcs = graph->arc_begin[num_states];
  for (int backward = 0; backward < 2; backward++) {
    self->begin[backward] = chl_cuda_arrays_extend(arrays, (num_states + 1) * sizeof(int64_t));
    self->arcs[backward] = chl_cuda_arrays_extend(arrays, num_arcs * sizeof(chl_plain_arc));
    CHL_TRY(arrays->status);
    list_arcs((int64_t *)(arrays->bytes.data + self->begin[backward]),
              (chl_plain_arc *)(arrays->bytes.data + self->arcs[backward]), graph, backward);
  }
  self->initial = chl_cuda_arrays_append(arrays, graph->initial, num_states * sizeof(float));
  return chl_cuda_arrays_upload(&self->graph, arrays, device);
}

static chl_status plain_open(void **out, const chl_cuda_device *device, const chl_den_graph *graph,
                             chl_cuda_handicap handicap) {
  (void)handicap;
  plain *self = *out = chl_alloc_zeroed(1, sizeof *self);
  if (self == NULL) return CHL_NOMEM;
  self->num_states = graph->num_states;
  self->multiprocessors = device->gpu.multiprocessors;
  CHL_TRY(
      chl_gpu_kernel_find(&self->kernels[0], &device->gpu, device->module, "chl_plain_forward"));
  CHL_TRY(
      chl_gpu_kernel_find(&self->kernels[1], &device->gpu, device->module, "chl_plain_backward"));
  chl_cuda_arrays arrays = {0};
  const chl_status status = upload_graph(self, &arrays, device, graph);
  chl_vec_clear(&arrays.bytes);
  return status;
}

static void plain_close(void *self) {
  if (self != NULL) chl_gpu_buffer_clear(&((plain *)self)->graph);
  chl_free(self);
}

static void plain_take_parts(chl_cuda_run *run, chl_workspace *workspace, const void *opaque) {
  const plain *self = opaque;
  const chl_batch_shape *shape = &run->job.call.shape;
  run->wave_sequences = CHL_MIN(shape->sequences, 2 * self->multiprocessors);
  const size_t count = (size_t)run->wave_sequences,
               slots = (size_t)chl_alpha_slots(shape->frames, run->job.interval);
  const size_t states = sizeof(float) * (size_t)self->num_states,
               pdfs = sizeof(float) * (size_t)run->job.num_pdfs;
  chl_plain_plan *plan = &run->plan.plain;
  plan->alpha = chl_workspace_take(workspace, "denominator:alpha", count * slots, states);
  plan->beta = chl_workspace_take(workspace, "denominator:beta", 2 * count, states);
  plan->emissions = chl_workspace_take(workspace, "denominator:emissions", count, pdfs);
  plan->posteriors = chl_workspace_take(workspace, "denominator:posteriors", count, pdfs);
  run->pass.squares =
      chl_workspace_take(workspace, "denominator:squares", count, sizeof(chl_squares));
}

static chl_status plain_run_pass(chl_cuda_run *run, const void *opaque, bool backward) {
  const plain *self = opaque;
  const char *graph = self->graph.data;
  chl_plain_plan *plan = &run->plan.plain;
  plan->num_states = self->num_states;
  plan->begin = (const int64_t *)(graph + self->begin[backward]);
  plan->arcs = (const chl_plain_arc *)(graph + self->arcs[backward]);
  plan->initial = (const float *)(graph + self->initial);
  run->pass.num_squares = 1;
  const chl_gpu_kernel *kernel = &self->kernels[backward];
  const chl_gpu_launch launch = {.grid = {(uint32_t)run->pass.num_sequences},
                                 .block = {(uint32_t)kernel->max_threads},
                                 .shared_bytes = CHL_WARP * sizeof(double),
                                 .stream = run->job.call.stream};
  return chl_gpu_run(kernel, &launch, (void *[]){&run->job, &run->pass, plan});
}

const chl_cuda_strategy chl_plain_strategy = {plain_open, plain_close, plain_take_parts,
                                              plain_run_pass};
