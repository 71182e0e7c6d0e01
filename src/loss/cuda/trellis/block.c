// The host's side of block.cuh.
#include "base/macros.h"
#include "loss/cuda/trellis/block_slices.h"
#include "loss/cuda/trellis/trellis.h"

enum {
  MOST_ENTRIES = 1 << 25,  // Keeps the arrays' sizes within 32 bits.
  // The emissions that are loaded at once, if there is room. Their frames share one wait.
  LEAST_STAGED_BYTES = 4 << 10,
  MOST_STAGED_BYTES = 24 << 10,
  // What a frame costs a block, in clock cycles, as fitted on Hopper.
  FRAME_CYCLES = 1200,
  SLICE_CYCLES = 20,
  SHARED_STEP_CYCLES = 10,
  GLOBAL_STEP_CYCLES = 15,
};

typedef struct {
  chl_trellis_host trellis;
  chl_gpu_kernel kernel;
  chl_block_plan plan;
  int32_t threads, shared_bytes;
  double cycles;
} block;

// One direction's arrays, before they are on the device.
typedef struct {
  chl_sliced_matrix sliced;
  size_t rows;
} direction_offsets;

// Returns the offset of `bytes` more of shared memory.
static int32_t take_shared(int64_t *used, int64_t bytes) {
  const int64_t offset = CHL_ROUND_UP(*used, 16);
  *used = offset + CHL_ROUND_UP(bytes, 16);
  return (int32_t)offset;
}

static chl_block_array place_array(int64_t *used, const char *data, int64_t bytes, bool in_shared) {
  return (chl_block_array){data, in_shared ? take_shared(used, bytes) : 0, (int32_t)bytes};
}

// Returns the bytes of shared memory that it needs, which may be more than `capacity`.
static int64_t lay_out(chl_block_direction *out, const direction_offsets *at, const char *base,
                       const chl_den_matrix *matrix, bool resident, int64_t capacity) {
  const chl_sliced_matrix *sliced = &at->sliced;
  const int64_t columns = matrix->num_states + 1;
  const int64_t entries = (int64_t)sliced->num_steps * CHL_WARP * CHL_BLOCK_STEP_ENTRIES;
  const int64_t frame_bytes = (int64_t)sizeof(chl_extended) * matrix->num_pdfs;
  int64_t used = CHL_BLOCK_HEADER_BYTES + 3 * (int64_t)sizeof(float) * columns;
  out->num_slices = sliced->num_slices;
  out->slices = place_array(&used, base + sliced->slices,
                            (int64_t)sizeof(chl_block_slice) * sliced->num_slices, true);
  out->rows = place_array(&used, base + at->rows,
                          (int64_t)sizeof(chl_block_row) * matrix->num_states, resident);
  out->weights = place_array(&used, base + sliced->weights, 4 * entries, resident);
  out->columns = place_array(&used, base + sliced->columns, 2 * entries, resident);
  const int64_t full_bytes = 2 * (int64_t)sizeof(chl_extended) * columns;
  const bool has_room = used + full_bytes + CHL_MAX(frame_bytes, LEAST_STAGED_BYTES) < capacity;
  out->full_sent_offset = has_room ? take_shared(&used, full_bytes) : CHL_NOT_IN_SHARED;
  out->emission_frames =
      (int32_t)CHL_MAX(CHL_MIN(capacity - used, MOST_STAGED_BYTES) / frame_bytes, 1);
  out->emissions_offset = take_shared(&used, out->emission_frames * frame_bytes);
  return used;
}

// Returns whether both directions fit shared memory.
static bool lay_out_both(block *self, const direction_offsets at[2], const chl_cuda_setup *setup,
                         bool resident) {
  const int64_t capacity = setup->device->gpu.shared_per_block;
  int64_t most = 0;
  for (int backward = 0; backward < 2; backward++) {
    const int64_t used =
        lay_out(&self->plan.directions[backward], &at[backward], self->trellis.graph.data,
                setup->matrix, resident, setup->request.little_shared ? 0 : capacity);
    most = CHL_MAX(most, used);
  }
  self->shared_bytes = (int32_t)most;
  return most <= capacity;
}

static chl_status write_direction(direction_offsets *out, chl_cuda_arrays *arrays, chl_arena *arena,
                                  const chl_den_matrix *matrix, bool backward) {
  CHL_TRY(chl_slice_matrix(&out->sliced, arrays, backward ? &matrix->outgoing : &matrix->incoming,
                           arena));
  out->rows = chl_cuda_arrays_extend(arrays, (size_t)matrix->num_states * sizeof(chl_block_row));
  CHL_TRY(arrays->status);
  chl_block_row *rows = (chl_block_row *)(arrays->bytes.data + out->rows);
  for (int32_t state = 0; state < matrix->num_states; state++) {
    const chl_den_state *s = &matrix->states[state];
    rows[out->sliced.places[state]] =
        (chl_block_row){(uint32_t)s->loop_pdf << 16 | (uint32_t)s->entry_pdf, s->loop_prob,
                        s->initial, s->entry_leak};
  }
  return CHL_OK;
}

static chl_status too_large(const chl_den_matrix *matrix) {
  return chl_fail(CHL_LIMIT, "%d states and %d pdfs are too many for one block", matrix->num_states,
                  matrix->num_pdfs);
}

static chl_status block_open(void *opaque, const chl_cuda_setup *setup) {
  block *self = opaque;
  chl_cuda_arrays *arrays = setup->arrays;
  const chl_cuda_device *device = setup->device;
  const chl_den_matrix *matrix = setup->matrix;
  const int64_t least_bytes = 12 * (int64_t)matrix->num_states + 8 * (int64_t)matrix->num_pdfs;
  if (least_bytes > CHL_MIN(device->gpu.shared_per_block, 8 * UINT16_MAX) ||
      matrix->incoming.begin[matrix->num_states] > MOST_ENTRIES) {
    return too_large(matrix);
  }
  direction_offsets at[2];
  CHL_TRY(write_direction(&at[0], arrays, setup->arena, matrix, false));
  CHL_TRY(write_direction(&at[1], arrays, setup->arena, matrix, true));
  CHL_TRY(chl_trellis_of_matrix(&self->trellis, arrays, setup,
                                (int32_t *[]){at[0].sliced.places, at[1].sliced.places}));
  CHL_TRY(chl_cuda_arrays_upload(&self->trellis.graph, arrays, device));
  const bool resident = !setup->request.little_shared && lay_out_both(self, at, setup, true);
  if (!resident && !lay_out_both(self, at, setup, false)) return too_large(matrix);
  CHL_TRY(chl_gpu_kernel_find(&self->kernel, &device->gpu, device->module,
                              resident ? "chl_block_resident" : "chl_block_streamed"));
  const int32_t slices = CHL_MAX(at[0].sliced.num_slices, at[1].sliced.num_slices);
  const int32_t steps = CHL_MAX(at[0].sliced.num_steps, at[1].sliced.num_steps);
  self->threads = CHL_MIN(CHL_WARP * slices, self->kernel.max_threads);
  self->cycles = FRAME_CYCLES + (double)SLICE_CYCLES * slices +
                 (double)(resident ? SHARED_STEP_CYCLES : GLOBAL_STEP_CYCLES) * steps;
  return CHL_OK;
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
                         6 * ((size_t)self->trellis.num_states + 1) * sizeof(chl_extended));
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

const chl_cuda_strategy chl_block_strategy = {.name = "block",
                                              .state_size = sizeof(block),
                                              .open = block_open,
                                              .close = chl_trellis_close,
                                              .frame_cycles = block_frame_cycles,
                                              .take_parts = block_take_parts,
                                              .recurse = block_recurse,
                                              .differentiate = chl_trellis_differentiate_matrix};
