// The host's side of plain.cuh.
#include "base/macros.h"
#include "loss/cuda/trellis/plain_layout.h"
#include "loss/cuda/trellis/trellis.h"

enum { ARC_CYCLES = 2 };

typedef struct {
  chl_trellis_host trellis;
  chl_gpu_kernel kernel;
  chl_plain_plan plan;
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

static chl_status plain_open(void *opaque, const chl_cuda_setup *setup) {
  plain *self = opaque;
  chl_cuda_arrays *arrays = setup->arrays;
  const chl_cuda_device *device = setup->device;
  const chl_den_graph *graph = setup->graph;
  CHL_TRY(chl_gpu_kernel_find(&self->kernel, &device->gpu, device->module, "chl_plain_recursions"));
  CHL_TRY(chl_trellis_of_graph(&self->trellis, arrays, setup, "chl_plain_derivative"));
  const size_t num_states = (size_t)graph->num_states, num_arcs = graph->arc_begin[num_states];
  size_t begin[2], arcs[2];
  for (int backward = 0; backward < 2; backward++) {
    begin[backward] = chl_cuda_arrays_extend(arrays, (num_states + 1) * sizeof(int64_t));
    arcs[backward] = chl_cuda_arrays_extend(arrays, num_arcs * sizeof(chl_plain_arc));
    CHL_TRY(arrays->status);
    list_arcs((int64_t *)(arrays->bytes.data + begin[backward]),
              (chl_plain_arc *)(arrays->bytes.data + arcs[backward]), graph, backward);
  }
  const size_t initial = chl_cuda_arrays_append(arrays, graph->initial, num_states * sizeof(float));
  CHL_TRY(chl_cuda_arrays_upload(&self->trellis.graph, arrays, device));
  const char *base = self->trellis.graph.data;
  for (int backward = 0; backward < 2; backward++) {
    self->plan.begin[backward] = (const int64_t *)(base + begin[backward]);
    self->plan.arcs[backward] = (const chl_plain_arc *)(base + arcs[backward]);
  }
  self->plan.initial = (const float *)(base + initial);
  return CHL_OK;
}

static double plain_frame_cycles(const void *opaque, int32_t sequences) {
  const chl_trellis_host *trellis = &((const plain *)opaque)->trellis;
  const int64_t rounds =
      CHL_DIVIDE_UP(2 * (int64_t)sequences, trellis->device->gpu.multiprocessors);
  return (double)rounds * (2 * CHL_MAX_BLOCK_THREADS + ARC_CYCLES * (double)trellis->terms);
}

static void plain_take_parts(chl_cuda_run *run, chl_workspace *workspace, const void *opaque) {
  const plain *self = opaque;
  run->wave_sequences = chl_trellis_wave(&self->trellis, &run->job.call.shape);
  chl_trellis_take_parts(run, workspace, &self->trellis);
}

static chl_status plain_recurse(chl_cuda_run *run, const void *opaque) {
  const plain *self = opaque;
  chl_plain_plan plan = self->plan;
  const chl_gpu_launch launch = {
      .grid = {(uint32_t)run->pass.num_sequences, (uint32_t)run->pass.directions},
      .block = {(uint32_t)self->kernel.max_threads},
      .shared_bytes = CHL_WARP * sizeof(chl_extended),
      .stream = run->job.call.stream};
  return chl_trellis_recurse(run, &self->trellis, &self->kernel, &launch, &plan);
}

static chl_status plain_differentiate(chl_cuda_run *run, const void *opaque) {
  const plain *self = opaque;
  chl_plain_plan plan = self->plan;
  return chl_trellis_differentiate(run, &self->trellis, &plan);
}

const chl_cuda_strategy chl_plain_strategy = {.name = "plain",
                                              .state_size = sizeof(plain),
                                              .open = plain_open,
                                              .close = chl_trellis_close,
                                              .frame_cycles = plain_frame_cycles,
                                              .take_parts = plain_take_parts,
                                              .recurse = plain_recurse,
                                              .differentiate = plain_differentiate};
