// The host's side of the team kernels. A call may not allocate, so the graph is cut beforehand for
// every number of teams that can share the device.
#include <math.h>

#include "base/intern.h"
#include "base/macros.h"
#include "loss/cuda/team/cut.h"

enum {
  MAX_TEAMS = 6,        // More sequences than they take are computed in waves.
  MAX_LINES = 1 << 24,  // The kernels find a line with 32-bit arithmetic.
  FEW_BLOCKS = 5,
  LITTLE_SHARED_BYTES = 6 << 10,
  DRIVER_SHARED_BYTES = 1 << 10,  // Taken for each block.
  SAME_PDFS_BONUS = 4,
};

typedef struct {
  const chl_cuda_device *device;
  chl_gpu_module module;
  chl_gpu_kernel unstaged, balance;
  chl_gpu_kernel kernels[2];  // These pairs are forward, then backward.
  chl_team_cut cuts[2][MAX_TEAMS];
  int32_t blocks, max_teams, num_rows;
  chl_gpu_buffer graph;
} team;

typedef struct {
  const chl_den_matrix *matrix;
  chl_row_groups groups;
  bool forces_unstaged;
  chl_intern pdf_pairs;
  chl_ints classes, lines;
  chl_cuda_arrays *arrays;
} scratch;

static chl_status classify_by_pdfs(scratch *work) {
  CHL_TRY(chl_vec_resize(&work->classes, (size_t)work->matrix->num_states));
  for (size_t i = 0; i < work->classes.size; i++) {
    const int32_t pair[] = {work->matrix->states[i].entry_pdf, work->matrix->states[i].loop_pdf};
    CHL_TRY(chl_intern_add(&work->classes.data[i], &work->pdf_pairs, pair, sizeof pair));
  }
  return CHL_OK;
}

// In the order of the backward groups, so that each reads its alphas from main memory in one piece.
static chl_status number_lines(scratch *work) {
  CHL_TRY(chl_vec_resize(&work->lines, (size_t)work->matrix->num_states));
  int32_t line = 0;
  for (int32_t i = 0; i < CHL_GROUP_ROWS * work->groups.num_groups; i++) {
    const int32_t state = work->groups.rows[i / CHL_GROUP_ROWS][i % CHL_GROUP_ROWS];
    if (state != CHL_NO_ROW) work->lines.data[state] = line++;
  }
  return CHL_OK;
}

static chl_status cut_direction(team *self, scratch *work, bool backward, int32_t capacity) {
  const chl_sparse *rows = backward ? &work->matrix->outgoing : &work->matrix->incoming;
  // Runs of about a block's share when there are four teams, at two arcs an entry.
  const chl_grouping grouping = {work->classes.data, backward ? SAME_PDFS_BONUS : 0,
                                 2 * rows->begin[rows->num_rows] / (size_t)self->blocks};
  chl_row_groups_clear(&work->groups);
  CHL_TRY(chl_row_groups_init(&work->groups, rows, &grouping));
  self->num_rows = CHL_GROUP_ROWS * work->groups.num_groups;
  if (backward) CHL_TRY(number_lines(work));
  const int32_t for_numerator =
      backward ? 0 : 2 * (CHL_NUMERATOR_SHARED_BYTES + DRIVER_SHARED_BYTES);
  for (int32_t teams = 1; teams <= self->max_teams; teams++) {
    chl_team_input input = {work->matrix, &work->groups, work->lines.data,        backward,
                            false,        capacity,      capacity - for_numerator};
    chl_team_cut *cut = &self->cuts[backward][teams - 1];
    const int32_t team_size = self->blocks / teams;
    const size_t size_before = work->arrays->bytes.size;
    CHL_TRY(chl_cut_for_team(cut, work->arrays, &input, team_size));
    if (backward) continue;
    const double cycles = chl_unstaged_cycles(&work->groups, team_size);
    input.unstaged = work->forces_unstaged ? isfinite(cycles) : cycles < cut->turn_cycles;
    if (!input.unstaged) continue;
    work->arrays->bytes.size = size_before;
    CHL_TRY(chl_cut_for_team(cut, work->arrays, &input, team_size));
  }
  return CHL_OK;
}

static chl_status load_kernels(team *self, const chl_cuda_request *request) {
  const chl_gpu *gpu = &self->device->gpu;
  CHL_TRY(chl_gpu_module_load(&self->module, NULL, gpu, "loss/cuda/team/kernels"));
  CHL_TRY(chl_gpu_kernel_find(&self->kernels[0], gpu, self->module, "chl_team_forward"));
  CHL_TRY(chl_gpu_kernel_find(&self->kernels[1], gpu, self->module, "chl_team_backward"));
  CHL_TRY(chl_gpu_kernel_find(&self->balance, gpu, self->module, "chl_team_balance"));
  CHL_TRY(chl_gpu_kernel_find(&self->unstaged, gpu, self->module, "chl_team_forward_unstaged"));
  CHL_TRY(chl_gpu_kernel_prefer_shared(&self->kernels[0]));
  chl_cuda_run idle = {0};
  return chl_cuda_try_cooperative(self->device, &self->kernels[1],
                                  self->blocks + request->too_many_blocks, CHL_TEAM_THREADS,
                                  (void *[]){&idle.job, &idle.pass, &idle.plan});
}

static chl_status prepare(team *self, scratch *work, const chl_cuda_request *request) {
  const chl_gpu *gpu = &self->device->gpu;
  if (work->matrix->num_states > MAX_LINES || work->matrix->num_pdfs > MAX_LINES) {
    return chl_fail(CHL_LIMIT, "the graph has over %d states or pdfs", MAX_LINES);
  }
  self->blocks =
      CHL_MIN(gpu->multiprocessors, request->few_blocks ? FEW_BLOCKS : CHL_MAX_TEAM_SIZE);
  self->max_teams = CHL_MIN(MAX_TEAMS, self->blocks);
  CHL_TRY(load_kernels(self, request));
  const int32_t capacity =
      request->little_shared ? LITTLE_SHARED_BYTES : gpu->shared_per_block - CHL_TEAM_HEADER_BYTES;
  CHL_TRY(classify_by_pdfs(work));
  CHL_TRY(cut_direction(self, work, true, capacity));
  CHL_TRY(cut_direction(self, work, false, capacity));
  return chl_cuda_arrays_upload(&self->graph, work->arrays, self->device);
}

static chl_status team_open(void *opaque, const chl_cuda_setup *setup) {
  team *self = opaque;
  self->device = setup->device;
  scratch work = {
      .matrix = setup->matrix, .arrays = setup->arrays, .forces_unstaged = setup->request.unstaged};
  const chl_status status = prepare(self, &work, &setup->request);
  chl_row_groups_clear(&work.groups);
  chl_intern_clear(&work.pdf_pairs);
  chl_vec_clear(&work.classes);
  chl_vec_clear(&work.lines);
  return status;
}

static void team_close(void *opaque) {
  team *self = opaque;
  chl_gpu_buffer_clear(&self->graph);
  chl_gpu_module_free(self->module);
}

static int32_t count_teams(int32_t sequences) { return (sequences - 1) / CHL_TEAM_SEQUENCES + 1; }

// Returns the cycles of a frame, and how many teams a wave should have. Fewer have smaller parts,
// which pays if it lets the parts stay in shared memory.
static double choose_wave(int32_t *best, const team *self, int32_t sequences) {
  const int32_t teams = count_teams(sequences);
  *best = 1;
  double least = INFINITY;
  for (int32_t at_once = 1; at_once <= CHL_MIN(teams, self->max_teams); at_once++) {
    const int32_t waves = CHL_DIVIDE_UP(teams, at_once);
    const double cycles =
        waves * (self->cuts[0][at_once - 1].turn_cycles + self->cuts[1][at_once - 1].turn_cycles);
    if (cycles >= least) continue;
    least = cycles;
    *best = at_once;
  }
  return least;
}

static double team_frame_cycles(const void *self, int32_t sequences) {
  int32_t teams;
  return choose_wave(&teams, self, sequences);
}

static void team_take_parts(chl_cuda_run *run, chl_workspace *workspace, const void *opaque) {
  const team *self = opaque;
  const chl_batch_shape *shape = &run->job.call.shape;
  int32_t teams;
  choose_wave(&teams, self, shape->sequences);
  run->wave_sequences = CHL_MIN(shape->sequences, CHL_TEAM_SEQUENCES * teams);

  const size_t line = sizeof(float) * CHL_ROUND_UP((size_t)run->wave_sequences, 4);
  const size_t rows = line * (size_t)self->num_rows, pdfs = line * (size_t)run->job.num_pdfs;
  const size_t slots = (size_t)chl_alpha_slots(shape->frames, run->job.interval),
               blocks = (size_t)self->blocks;
  chl_team_plan *plan = &run->plan.team;
  const bool checkpoints = run->job.interval < shape->frames;
  bool stores_loops = checkpoints;
  for (int32_t fewer = 0; fewer < teams; fewer++) stores_loops |= self->cuts[1][fewer].streams;
  plan->num_slots = (int32_t)slots;
  plan->num_entry_sets = checkpoints ? 2 : 1;
  const size_t times = (size_t)shape->sequences * ((size_t)shape->frames + 1);
  run->job.scales = chl_workspace_take(workspace, "denominator:scales", times, sizeof(float));
  run->job.residuals =
      chl_workspace_take(workspace, "denominator:residuals", times, sizeof(int32_t));
  plan->alpha = chl_workspace_take(workspace, "denominator:alpha", slots, rows);
  plan->entries =
      chl_workspace_take(workspace, "denominator:beta", (size_t)plan->num_entry_sets, rows);
  plan->loops = chl_workspace_take(workspace, "denominator:loop_beta", stores_loops, rows);
  plan->emissions = chl_workspace_take(workspace, "denominator:emissions", 2, pdfs);
  plan->posteriors =
      chl_workspace_take(workspace, "denominator:posteriors", CHL_POSTERIOR_RING, pdfs);
  plan->sums = chl_workspace_take(workspace, "denominator:sums", 2 * blocks, CHL_LINE_BYTES);
  plan->counters = chl_workspace_take(workspace, "denominator:barriers", MAX_TEAMS, CHL_LINE_BYTES);
  run->pass.squares = chl_workspace_take(
      workspace, "denominator:squares", blocks * CHL_TEAM_IO_WARPS,
      sizeof(chl_squares) * (size_t)CHL_MIN(shape->sequences, CHL_TEAM_SEQUENCES));
}

static chl_status run_pass(chl_cuda_run *run, const team *self, bool backward) {
  const int32_t teams = count_teams(run->pass.num_sequences);
  const chl_team_cut *cut = &self->cuts[backward][teams - 1];
  chl_team_plan *plan = &run->plan.team;
  plan->arrays = self->graph.data;
  plan->parts = (const chl_team_part *)(plan->arrays + cut->parts);
  plan->tiles = (const chl_team_tile *)(plan->arrays + cut->tiles);
  plan->team_size = self->blocks / teams;
  plan->num_rows = self->num_rows;
  if (!backward && !run->pass.recomputing) {
    run->pass.num_squares = plan->team_size * CHL_TEAM_IO_WARPS;
    plan->arrivals = 0;
    CHL_TRY(
        chl_gpu_fill(plan->counters, 0, (size_t)MAX_TEAMS * CHL_LINE_BYTES, run->job.call.stream));
  }
  const chl_gpu_launch launch = {
      .grid = {(uint32_t)plan->team_size, (uint32_t)teams},
      .block = {CHL_TEAM_THREADS},
      .shared_bytes = (uint32_t)(CHL_TEAM_HEADER_BYTES + cut->tile_bytes),
      .cooperative = true,
      .stream = run->job.call.stream};
  const chl_gpu_kernel *kernel = cut->unstaged ? &self->unstaged : &self->kernels[backward];
  CHL_TRY(chl_gpu_run(kernel, &launch, (void *[]){&run->job, &run->pass, plan}));
  const uint32_t turns =
      (uint32_t)(run->pass.end - run->pass.begin) + (backward ? CHL_DERIVATIVE_LAG : 1);
  plan->arrivals += turns * (uint32_t)plan->team_size;
  return CHL_OK;
}

// The first pass leaves the last segment's alphas in place.
static chl_status team_recurse(chl_cuda_run *run, const void *self) {
  if (run->pass.recomputing && run->pass.end == run->job.call.shape.frames) return CHL_OK;
  return run_pass(run, self, false);
}

static chl_status team_differentiate(chl_cuda_run *run, const void *opaque) {
  const team *self = opaque;
  CHL_TRY(run_pass(run, self, true));
  if (run->job.call.derivative.type != CHL_FLOAT32) return CHL_OK;
  const chl_gpu_launch launch = {
      .grid = {(uint32_t)run->pass.num_sequences,
               chl_cuda_frame_blocks(self->device, &run->pass, CHL_RESULT_THREADS,
                                     CHL_RESULT_THREADS / CHL_BALANCE_LANES)},
      .block = {CHL_RESULT_THREADS},
      .stream = run->job.call.stream};
  return chl_gpu_run(&self->balance, &launch, (void *[]){&run->job, &run->pass});
}

const chl_cuda_strategy chl_team_strategy = {.name = "team",
                                             .least_leak = CHL_SAFE_LEAK,
                                             .state_size = sizeof(team),
                                             .open = team_open,
                                             .close = team_close,
                                             .frame_cycles = team_frame_cycles,
                                             .take_parts = team_take_parts,
                                             .recurse = team_recurse,
                                             .differentiate = team_differentiate};
