#include "loss/cuda/trellis/trellis.h"

#include "base/macros.h"

enum {
  SQUARE_SHARES = 16,
  WAVE_BYTES = 1 << 30,  // A wave is no larger, unless it takes that to fill the device.
  MOST_COPIES = 16,
  TERMS_FOR_A_THREAD = 4,
  BYTES_A_CYCLE = 4,  // From main memory, for each multiprocessor.
};

static chl_status find_kernels(chl_trellis_host *out, const chl_cuda_device *device,
                               const char *derivative) {
  out->device = device;
  CHL_TRY(chl_gpu_kernel_find(&out->sums, &device->gpu, device->module, "chl_trellis_sums"));
  return chl_gpu_kernel_find(&out->derivative, &device->gpu, device->module, derivative);
}

chl_status chl_trellis_of_graph(chl_trellis_host *out, chl_cuda_arrays *arrays,
                                const chl_cuda_setup *setup, const char *derivative) {
  const chl_den_graph *graph = setup->graph;
  out->num_states = graph->num_states;
  out->terms = graph->arc_begin[graph->num_states];
  out->final =
      chl_cuda_arrays_append(arrays, graph->final, (size_t)graph->num_states * sizeof(float));
  return find_kernels(out, setup->device, derivative);
}

chl_status chl_trellis_of_matrix(chl_trellis_host *out, chl_cuda_arrays *arrays,
                                 const chl_cuda_setup *setup, int32_t *const places[2]) {
  const chl_den_matrix *matrix = setup->matrix;
  const size_t count = (size_t)matrix->num_states;
  out->num_states = matrix->num_states;
  out->terms = count;
  out->states[0] = chl_cuda_arrays_extend(arrays, count * sizeof(chl_den_state));
  out->states[1] = chl_cuda_arrays_extend(arrays, count * sizeof(chl_den_state));
  out->beta_places = chl_cuda_arrays_extend(arrays, count * sizeof(int32_t));
  out->final = chl_cuda_arrays_extend(arrays, count * sizeof(float));
  CHL_TRY(arrays->status);
  uint8_t *bytes = arrays->bytes.data;
  for (size_t state = 0; state < count; state++) {
    for (int backward = 0; backward < 2; backward++) {
      ((chl_den_state *)(bytes + out->states[backward]))[places[backward][state]] =
          matrix->states[state];
    }
    ((int32_t *)(bytes + out->beta_places))[places[0][state]] = places[1][state];
    ((float *)(bytes + out->final))[places[0][state]] = matrix->states[state].final;
  }
  return find_kernels(out, setup->device, "chl_matrix_derivative");
}

void chl_trellis_close(void *self) { chl_gpu_buffer_clear(&((chl_trellis_host *)self)->graph); }

static size_t slot_bytes(const chl_trellis_host *self) {
  return sizeof(chl_extended) * ((size_t)self->num_states + CHL_SLOT_EXTRAS);
}

int32_t chl_trellis_wave(const chl_trellis_host *self, const chl_batch_shape *shape) {
  const size_t round = (size_t)CHL_MAX(self->device->gpu.multiprocessors / 2, 1);
  const size_t rounds = WAVE_BYTES / slot_bytes(self) / round /
                        (size_t)chl_trellis_slots(shape->frames, shape->frames);
  return (int32_t)CHL_MIN(round * CHL_MAX(rounds, 1), (size_t)shape->sequences);
}

double chl_trellis_cycles(const chl_trellis_host *self, int32_t sequences) {
  return 2.0 * (double)slot_bytes(self) * sequences /
         (BYTES_A_CYCLE * self->device->gpu.multiprocessors);
}

void chl_trellis_take_parts(chl_cuda_run *run, chl_workspace *workspace,
                            const chl_trellis_host *self) {
  const char *graph = self->graph.data;
  const chl_batch_shape *shape = &run->job.call.shape;
  const size_t wave = (size_t)run->wave_sequences;
  const size_t slots = (size_t)chl_trellis_slots(shape->frames, run->job.interval);
  run->trellis = (chl_trellis){
      .num_states = self->num_states,
      .slots = chl_workspace_take(workspace, "denominator:alpha", wave * slots, slot_bytes(self)),
      .final = (const float *)(graph + self->final),
      .states = {(const chl_den_state *)(graph + self->states[0]),
                 (const chl_den_state *)(graph + self->states[1])},
      .beta_places = (const int32_t *)(graph + self->beta_places)};
  run->job.totals = chl_workspace_take(workspace, "denominator:totals", (size_t)shape->sequences,
                                       sizeof(chl_extended));
  run->pass.squares = chl_workspace_take(workspace, "denominator:squares", wave * SQUARE_SHARES,
                                         sizeof(chl_squares));
}

chl_status chl_trellis_recurse(chl_cuda_run *run, const chl_trellis_host *self,
                               const chl_gpu_kernel *kernel, const chl_gpu_launch *launch,
                               void *plan) {
  chl_gpu_pass *pass = &run->pass;
  CHL_TRY(chl_gpu_run(kernel, launch, (void *[]){&run->job, pass, &run->trellis, plan}));
  if (pass->recomputing) return CHL_OK;
  pass->num_squares =
      CHL_MIN(CHL_DIVIDE_UP(pass->end, CHL_RESULT_THREADS / CHL_WARP), SQUARE_SHARES);
  const chl_gpu_launch sums = {
      .grid = {(uint32_t)pass->num_sequences, (uint32_t)pass->num_squares + 1},
      .block = {CHL_RESULT_THREADS},
      .shared_bytes = CHL_WARP * sizeof(double),
      .stream = launch->stream};
  return chl_gpu_run(&self->sums, &sums, (void *[]){&run->job, pass, &run->trellis});
}

// More copies mean fewer collisions, but clearing and summing them must stay cheaper than adding
// the posteriors.
static chl_histograms lay_out_histograms(const chl_trellis_host *self, int32_t num_pdfs) {
  enum { FRAMES = CHL_DERIVATIVE_FRAMES };
  const int32_t room = self->device->gpu.shared_per_block / (int32_t)sizeof(int32_t) - 2 * FRAMES;
  chl_histograms out = {.window = CHL_MIN(num_pdfs, room / FRAMES - 1), .copies = 1};
  out.pitch = FRAMES * out.window + 1;
  while (out.copies < MOST_COPIES && (size_t)out.copies * (size_t)out.window < self->terms &&
         out.copies * out.pitch < room / 8) {
    out.copies *= 2;
  }
  return out;
}

chl_status chl_trellis_differentiate(chl_cuda_run *run, const chl_trellis_host *self, void *plan) {
  chl_histograms layout = lay_out_histograms(self, run->job.num_pdfs);
  const int32_t words = 2 * CHL_DERIVATIVE_FRAMES + layout.copies * layout.pitch;
  const size_t work = CHL_MAX(self->terms, (size_t)layout.window) / TERMS_FOR_A_THREAD;
  const int32_t threads = (int32_t)CHL_MIN(CHL_ROUND_UP(work + 1, CHL_WARP), CHL_RESULT_THREADS);
  const chl_gpu_launch launch = {
      .grid = {(uint32_t)run->pass.num_sequences,
               chl_cuda_frame_blocks(self->device, &run->pass, threads, CHL_DERIVATIVE_FRAMES)},
      .block = {(uint32_t)threads},
      .shared_bytes = sizeof(int32_t) * (uint32_t)words,
      .stream = run->job.call.stream};
  return chl_gpu_run(&self->derivative, &launch,
                     (void *[]){&run->job, &run->pass, &run->trellis, &layout, plan});
}

chl_status chl_trellis_differentiate_matrix(chl_cuda_run *run, const void *self) {
  return chl_trellis_differentiate(run, self, NULL);
}
