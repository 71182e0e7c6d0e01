// The host's side of the team kernels. A call may not allocate, so the graph is cut beforehand for
// every number of teams that can share the device.
#include <math.h>

#include "base/intern.h"
#include "base/macros.h"
#include "loss/checkpoints.h"
#include "loss/cuda/team_cut.h"

enum {
  MAX_TEAMS = 6,        // More sequences than they take are computed in waves.
  MAX_LINES = 1 << 24,  // The kernels find a line with 32-bit arithmetic.
  FEW_BLOCKS = 5,
  LITTLE_SHARED_BYTES = 6 << 10,
  DRIVER_SHARED_BYTES = 1 << 10,  // Taken for each block.
  SAME_PDFS_BONUS = 4,
};

typedef struct {
  chl_gpu_kernel kernels[2];  // These pairs are forward, then backward.
  chl_team_cut cuts[2][MAX_TEAMS];
  int32_t blocks, max_teams, num_rows;
  chl_gpu_buffer graph;
} team;

typedef struct {
  chl_den_matrix matrix;
  chl_row_groups groups;
  chl_intern pdf_pairs;
  chl_ints classes, lines;
  chl_cuda_arrays arrays;
} scratch;

static chl_status classify_by_pdfs(scratch *work) {
  CHL_TRY(chl_vec_resize(&work->classes, (size_t)work->matrix.num_states));
  for (size_t i = 0; i < work->classes.size; i++) {
    const int32_t pair[] = {work->matrix.states[i].entry_pdf, work->matrix.states[i].loop_pdf};
    CHL_TRY(chl_intern_add(&work->classes.data[i], &work->pdf_pairs, pair, sizeof pair));
  }
  return CHL_OK;
}

// In the order of the backward groups, so that each reads its alphas from main memory in one piece.
static chl_status number_lines(scratch *work) {
  CHL_TRY(chl_vec_resize(&work->lines, (size_t)work->matrix.num_states));
  int32_t line = 0;
  for (int32_t i = 0; i < CHL_GROUP_ROWS * work->groups.num_groups; i++) {
    const int32_t state = work->groups.rows[i / CHL_GROUP_ROWS][i % CHL_GROUP_ROWS];
    if (state != CHL_NO_ROW) work->lines.data[state] = line++;
  }
  return CHL_OK;
}

static chl_status cut_direction(team *self, scratch *work, bool backward, int32_t capacity) {
  const chl_sparse *rows = backward ? &work->matrix.outgoing : &work->matrix.incoming;
  // Runs of about a block's share when there are four teams, at two arcs an entry.
  const chl_grouping grouping = {work->classes.data, backward ? SAME_PDFS_BONUS : 0,
                                 2 * rows->begin[rows->num_rows] / (size_t)self->blocks};
  chl_row_groups_clear(&work->groups);
  CHL_TRY(chl_row_groups_init(&work->groups, rows, &grouping));
  self->num_rows = CHL_GROUP_ROWS * work->groups.num_groups;
  if (backward) CHL_TRY(number_lines(work));
  const int32_t for_numerator = backward ? 0 : CHL_NUMERATOR_SHARED_BYTES + DRIVER_SHARED_BYTES;
  const chl_team_input input = {&work->matrix, &work->groups, work->lines.data,
                                backward,      capacity,      capacity - for_numerator};
  for (int32_t teams = 1; teams <= self->max_teams; teams++) {
    CHL_TRY(chl_cut_for_team(&self->cuts[backward][teams - 1], &work->arrays, &input,
                             self->blocks / teams));
  }
  return CHL_OK;
}

static chl_status prepare(team *self, scratch *work, const chl_cuda_device *device,
                          const chl_den_graph *graph, chl_cuda_handicap handicap) {
  const chl_gpu *gpu = &device->gpu;
  if (!gpu->has_cooperative_launch) {
    return chl_fail(CHL_LIMIT, "the GPU cannot launch cooperatively");
  }
  CHL_TRY(chl_den_matrix_init(&work->matrix, graph));
  if (work->matrix.num_states > MAX_LINES || graph->num_pdfs > MAX_LINES) {
    return chl_fail(CHL_LIMIT, "the graph has over %d states or pdfs", MAX_LINES);
  }
  CHL_TRY(chl_gpu_kernel_find(&self->kernels[0], gpu, device->module, "chl_team_forward"));
  CHL_TRY(chl_gpu_kernel_find(&self->kernels[1], gpu, device->module, "chl_team_backward"));
  CHL_TRY(chl_gpu_kernel_prefer_shared(&self->kernels[0]));
  self->blocks =
      CHL_MIN(gpu->multiprocessors, handicap.few_blocks ? FEW_BLOCKS : CHL_MAX_TEAM_SIZE);
  self->max_teams = CHL_MIN(MAX_TEAMS, self->blocks);
  const int32_t capacity =
      handicap.little_shared ? LITTLE_SHARED_BYTES : gpu->shared_per_block - CHL_TEAM_HEADER_BYTES;
  CHL_TRY(classify_by_pdfs(work));
  CHL_TRY(cut_direction(self, work, true, capacity));
  CHL_TRY(cut_direction(self, work, false, capacity));
  return chl_cuda_arrays_upload(&self->graph, &work->arrays, device);
}

static chl_status team_open(void **out, const chl_cuda_device *device, const chl_den_graph *graph,
                            chl_cuda_handicap handicap) {
  team *self = *out = chl_alloc_zeroed(1, sizeof *self);
  if (self == NULL) return CHL_NOMEM;
  scratch work = {0};
  const chl_status status = prepare(self, &work, device, graph, handicap);
  chl_den_matrix_clear(&work.matrix);
  chl_row_groups_clear(&work.groups);
  chl_intern_clear(&work.pdf_pairs);
  chl_vec_clear(&work.classes);
  chl_vec_clear(&work.lines);
  chl_vec_clear(&work.arrays.bytes);
  return status;
}

static void team_close(void *self) {
  if (self != NULL) chl_gpu_buffer_clear(&((team *)self)->graph);
  chl_free(self);
}

static int32_t count_teams(int32_t sequences) { return (sequences - 1) / CHL_TEAM_SEQUENCES + 1; }

// Fewer teams at once have smaller parts. That pays if it lets the parts stay in shared memory.
static int32_t best_teams_in_wave(const team *self, int32_t teams) {
  int32_t best = 1;
  double least = INFINITY;
  for (int32_t at_once = 1; at_once <= CHL_MIN(teams, self->max_teams); at_once++) {
    const int32_t waves = CHL_DIVIDE_UP(teams, at_once);
    const double cycles =
        waves * (self->cuts[0][at_once - 1].turn_cycles + self->cuts[1][at_once - 1].turn_cycles);
    if (cycles >= least) continue;
    least = cycles;
    best = at_once;
  }
  return best;
}

static void team_take_parts(chl_cuda_run *run, chl_workspace *workspace, const void *opaque) {
  const team *self = opaque;
  const chl_batch_shape *shape = &run->job.call.shape;
  const int32_t teams = best_teams_in_wave(self, count_teams(shape->sequences));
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
      workspace, "denominator:squares", blocks * CHL_TEAM_PORTERS,
      sizeof(chl_squares) * (size_t)CHL_MIN(shape->sequences, CHL_TEAM_SEQUENCES));
}

static chl_status team_run_pass(chl_cuda_run *run, const void *opaque, bool backward) {
  const team *self = opaque;
  const int32_t teams = count_teams(run->pass.num_sequences);
  const chl_team_cut *cut = &self->cuts[backward][teams - 1];
  chl_team_plan *plan = &run->plan.team;
  plan->arrays = self->graph.data;
  plan->parts = (const chl_team_part *)(plan->arrays + cut->parts);
  plan->tiles = (const chl_team_tile *)(plan->arrays + cut->tiles);
  plan->team_size = self->blocks / teams;
  plan->num_rows = self->num_rows;
  if (!backward && !run->pass.recomputing) {
    run->pass.num_squares = plan->team_size * CHL_TEAM_PORTERS;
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
  CHL_TRY(chl_gpu_run(&self->kernels[backward], &launch, (void *[]){&run->job, &run->pass, plan}));
  const uint32_t turns =
      (uint32_t)(run->pass.end - run->pass.begin) + (backward ? CHL_DERIVATIVE_LAG : 1);
  plan->arrivals += turns * (uint32_t)plan->team_size;
  return CHL_OK;
}

const chl_cuda_strategy chl_team_strategy = {team_open, team_close, team_take_parts, team_run_pass};
