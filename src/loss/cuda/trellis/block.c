// The host's side of block.cuh.
#include "base/macros.h"
#include "loss/cuda/trellis/block_slices.h"
#include "loss/cuda/trellis/trellis.h"

enum {
  MOST_STEPS = 1 << 20,  // Keeps the arrays' sizes within 32 bits.
  // Of emissions: so many share one wait for the outputs, if there is room.
  LEAST_STAGED_BYTES = 4 << 10,
  MOST_STAGED_BYTES = 24 << 10,
  // What a frame costs a block, in clock cycles, as fitted on an H100.
  FRAME_CYCLES = 1500,
  SLICE_CYCLES = 50,
  SHARED_STEP_CYCLES = 14,
  GLOBAL_STEP_CYCLES = 22,
};

typedef struct {
  chl_trellis_host trellis;
  chl_gpu_kernel kernel;
  chl_block_plan plan;
  int32_t threads, shared_bytes;
  double cycles;
} block;

// Shared memory, as it is given out.
typedef struct {
  int64_t used, capacity;
} shared_room;

static int32_t take_shared(shared_room *room, int64_t bytes) {
  const int64_t offset = CHL_ROUND_UP(room->used, 16);
  if (offset + CHL_ROUND_UP(bytes, 16) > room->capacity) return CHL_NOT_IN_SHARED;
  room->used = offset + CHL_ROUND_UP(bytes, 16);
  return (int32_t)offset;
}

static chl_block_array place_array(shared_room *room, const char *data, int64_t bytes) {
  return (chl_block_array){data, take_shared(room, bytes), (int32_t)bytes};
}

static int64_t least_shared_bytes(const chl_den_matrix *matrix) {
  return CHL_ROUND_UP(CHL_BLOCK_HEADER_BYTES + 12 * (int64_t)matrix->num_states, 16) +
         CHL_ROUND_UP((int64_t)sizeof(chl_extended) * matrix->num_pdfs, 16);
}

// What is read most often goes to shared memory first.
static void lay_out(block *self, bool backward, const chl_sliced_matrix *sliced,
                    const chl_cuda_setup *setup) {
  const chl_den_matrix *matrix = setup->matrix;
  const char *base = self->trellis.graph.data;
  const int64_t states = matrix->num_states,
                frame_bytes = (int64_t)sizeof(chl_extended) * matrix->num_pdfs;
  const int64_t entries = (int64_t)sliced->num_steps * CHL_WARP * CHL_BLOCK_STEP_ENTRIES;
  const int64_t capacity = setup->request.little_shared ? least_shared_bytes(matrix)
                                                        : setup->device->gpu.shared_per_block;
  shared_room room = {CHL_BLOCK_HEADER_BYTES + 12 * states,
                      capacity - CHL_ROUND_UP(CHL_MAX(frame_bytes, LEAST_STAGED_BYTES), 16)};
  chl_block_direction *out = &self->plan.directions[backward];
  out->num_slices = sliced->num_slices;
  out->slices = place_array(&room, base + sliced->slices, (int64_t)16 * sliced->num_slices);
  out->weights = place_array(&room, base + sliced->weights, 4 * entries);
  out->columns = place_array(&room, base + sliced->columns, 2 * entries);
  out->states = place_array(&room, base + self->trellis.states[backward],
                            states * (int64_t)sizeof(chl_den_state));
  out->full_sent_offset = take_shared(&room, 2 * states * (int64_t)sizeof(chl_extended));
  room.capacity = capacity;
  const int64_t staged = CHL_MIN(capacity - CHL_ROUND_UP(room.used, 16), MOST_STAGED_BYTES);
  out->emission_frames = (int32_t)CHL_MAX(staged / frame_bytes, 1);
  out->emissions_offset = take_shared(&room, out->emission_frames * frame_bytes);

  const bool resident = out->weights.shared_offset != CHL_NOT_IN_SHARED;
  const double cycles =
      FRAME_CYCLES + (double)SLICE_CYCLES * sliced->num_slices +
      (double)(resident ? SHARED_STEP_CYCLES : GLOBAL_STEP_CYCLES) * sliced->num_steps;
  const int32_t threads = CHL_MIN(CHL_WARP * sliced->num_slices, self->kernel.max_threads);
  self->cycles = CHL_MAX(self->cycles, cycles);
  self->threads = CHL_MAX(self->threads, threads);
  self->shared_bytes = CHL_MAX(self->shared_bytes, (int32_t)room.used);
}

static chl_status prepare(block *self, chl_cuda_arrays *arrays, chl_arena *arena,
                          const chl_cuda_setup *setup) {
  const chl_cuda_device *device = setup->device;
  const chl_den_matrix *matrix = setup->matrix;
  if (least_shared_bytes(matrix) > device->gpu.shared_per_block ||
      matrix->num_states > UINT16_MAX ||
      matrix->incoming.begin[matrix->num_states] > (size_t)MOST_STEPS * CHL_WARP) {
    return chl_fail(CHL_LIMIT, "%d states and %d pdfs are too many for one block",
                    matrix->num_states, matrix->num_pdfs);
  }
  CHL_TRY(chl_gpu_kernel_find(&self->kernel, &device->gpu, device->module, "chl_block_recursions"));
  chl_sliced_matrix sliced[2];
  CHL_TRY(chl_slice_matrix(&sliced[0], arrays, &matrix->incoming, arena));
  CHL_TRY(chl_slice_matrix(&sliced[1], arrays, &matrix->outgoing, arena));
  CHL_TRY(chl_trellis_of_matrix(&self->trellis, arrays, setup,
                                (int32_t *[]){sliced[0].places, sliced[1].places}));
  CHL_TRY(chl_cuda_arrays_upload(&self->trellis.graph, arrays, device));
  for (int backward = 0; backward < 2; backward++)
    lay_out(self, backward, &sliced[backward], setup);
  return CHL_OK;
}

static chl_status block_open(void **out, const chl_cuda_setup *setup) {
  block *self = *out = chl_alloc_zeroed(1, sizeof *self);
  if (self == NULL) return CHL_NOMEM;
  chl_cuda_arrays arrays = {0};
  chl_arena arena = {0};
  const chl_status status = prepare(self, &arrays, &arena, setup);
  chl_vec_clear(&arrays.bytes);
  chl_arena_clear(&arena);
  return status;
}

static void block_close(void *self) {
  if (self != NULL) chl_gpu_buffer_clear(&((block *)self)->trellis.graph);
  chl_free(self);
}

static double block_frame_cycles(const void *opaque, int32_t sequences) {
  const block *self = opaque;
  const int64_t rounds =
      CHL_DIVIDE_UP(2 * (int64_t)sequences, self->trellis.device->gpu.multiprocessors);
  return (double)rounds * self->cycles + chl_trellis_cycles(&self->trellis, sequences);
}

static void block_take_parts(chl_cuda_run *run, chl_workspace *workspace, const void *opaque) {
  const block *self = opaque;
  run->wave_sequences = chl_trellis_wave(&self->trellis, &run->job.call.shape);
  chl_trellis_take_parts(run, workspace, &self->trellis);
  run->plan.block = self->plan;
  run->plan.block.full =
      chl_workspace_take(workspace, "denominator:messages", (size_t)run->wave_sequences,
                         6 * (size_t)self->trellis.num_states * sizeof(chl_extended));
}

static chl_status block_recurse(chl_cuda_run *run, const void *opaque) {
  const block *self = opaque;
  const chl_gpu_launch launch = {
      .grid = {(uint32_t)run->pass.num_sequences, (uint32_t)run->pass.directions},
      .block = {(uint32_t)self->threads},
      .shared_bytes = (uint32_t)self->shared_bytes,
      .stream = run->job.call.stream};
  return chl_trellis_recurse(run, &self->trellis, &self->kernel, &launch, &run->plan.block);
}

static chl_status block_differentiate(chl_cuda_run *run, const void *self) {
  return chl_trellis_differentiate(run, &((const block *)self)->trellis, NULL);
}

const chl_cuda_strategy chl_block_strategy = {.name = "block",
                                              .open = block_open,
                                              .close = block_close,
                                              .frame_cycles = block_frame_cycles,
                                              .take_parts = block_take_parts,
                                              .recurse = block_recurse,
                                              .differentiate = block_differentiate};
