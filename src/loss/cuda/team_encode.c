#include "loss/cuda/team_encode.h"

#include <stdlib.h>

#include "base/macros.h"
#include "loss/cuda/team_costs.h"

enum {
  QUADS_PER_LINE = CHL_LINE_BYTES / 16,
  MAX_SOURCES = (UINT16_MAX + 1) / QUADS_PER_LINE,
  GROUP_OVERHEAD = 10,  // The time that a warp spends on a group besides its steps, in steps.
  // Bounds on the steps above which a group is long. Slicing a shorter one cannot pay, and no tile
  // has enough other work to hide a longer one.
  LEAST_LONG_STEPS = 32,
  MOST_LONG_STEPS = 128,
};

typedef struct chl_group_steps {
  int32_t group, steps, warp;
  int32_t place_among_long;
} group_steps;

// A group is long if it comes near to a warp's whole share of the work.
static int32_t choose_long_steps(const chl_row_groups *groups, int32_t team_size) {
  const size_t work = groups->begin[groups->num_groups] / CHL_STEP_ENTRIES +
                      GROUP_OVERHEAD * (size_t)groups->num_groups;
  const size_t share = work / (size_t)team_size / CHL_TEAM_WORKERS;
  return (int32_t)CHL_MIN(CHL_MAX(2 * share / 3, LEAST_LONG_STEPS), MOST_LONG_STEPS);
}

chl_status chl_tile_encoder_init(chl_tile_encoder *out, const chl_team_input *input,
                                 int32_t team_size, chl_arena *arena) {
  *out = (chl_tile_encoder){
      .input = input,
      .long_steps = choose_long_steps(input->groups, team_size),
      .sources = chl_arena_array(arena, chl_tile_mark, (size_t)input->matrix->num_states),
      .pdfs = chl_arena_array(arena, chl_tile_mark, (size_t)input->matrix->num_pdfs),
      .by_steps = chl_arena_array(arena, group_steps, (size_t)input->groups->num_groups)};
  return arena->status;
}

static int32_t count_steps(const chl_row_groups *groups, int32_t group) {
  return (int32_t)CHL_DIVIDE_UP(groups->begin[group + 1] - groups->begin[group], CHL_STEP_ENTRIES);
}

// 0 if the group is not long, or is direct: the kernel slices that by itself.
static int32_t steps_in_slice(const chl_team_tile *tile, const chl_tile_encoder *encoder,
                              int32_t group) {
  const int32_t steps = count_steps(encoder->input->groups, group);
  return tile->direct || steps <= encoder->long_steps ? 0 : CHL_DIVIDE_UP(steps, CHL_TEAM_WORKERS);
}

// For the warp that finishes the group's rows.
static int32_t own_steps(const chl_team_tile *tile, const chl_tile_encoder *encoder,
                         int32_t group) {
  return steps_in_slice(tile, encoder, group) > 0 ? CHL_TEAM_WORKERS
                                                  : count_steps(encoder->input->groups, group);
}

// A row that only fills its group has a spare state number, and nothing ever enters it.
static chl_team_row describe_row(const chl_team_input *input, int32_t group, int k) {
  const int32_t state = input->groups->rows[group][k];
  if (state == CHL_NO_ROW) {
    return (chl_team_row){.state = CHL_GROUP_ROWS * (input->groups->num_groups - 1) + k};
  }
  const chl_den_state *s = &input->matrix->states[state];
  return (chl_team_row){input->lines[state], s->entry_pdf, s->loop_pdf,   0, 0,
                        s->loop_prob,        s->initial,   s->entry_leak, 0};
}

static void mark(chl_tile_mark *item, int32_t *count, uint32_t tile) {
  if (item->tile != tile) *item = (chl_tile_mark){tile, (*count)++};
}

static void add_group(chl_team_tile *tile, chl_tile_encoder *encoder, int32_t group) {
  const chl_row_groups *groups = encoder->input->groups;
  const int32_t steps = own_steps(tile, encoder, group),
                slice = steps_in_slice(tile, encoder, group);
  tile->num_groups++;
  tile->num_long += slice > 0;
  tile->num_steps += steps + CHL_TEAM_WORKERS * slice;
  tile->num_pairs += CHL_DIVIDE_UP(steps, 2) + CHL_TEAM_WORKERS * CHL_DIVIDE_UP(slice, 2);
  tile->most_steps = CHL_MAX(tile->most_steps, steps);
  for (size_t e = groups->begin[group]; e < groups->begin[group + 1]; e++) {
    mark(&encoder->sources[groups->columns[e]], &tile->num_sources, encoder->current);
  }
  for (int k = 0; encoder->input->backward && k < CHL_GROUP_ROWS; k++) {
    const chl_team_row row = describe_row(encoder->input, group, k);
    mark(&encoder->pdfs[row.entry_pdf], &tile->num_pdfs, encoder->current);
    mark(&encoder->pdfs[row.loop_pdf], &tile->num_pdfs, encoder->current);
  }
}

static bool fits(const chl_team_tile *tile, const chl_tile_encoder *encoder) {
  return tile->num_sources + CHL_SLICE_LINES * tile->num_long <= MAX_SOURCES &&
         chl_lay_out_tile(tile).own <= encoder->input->capacity;
}

chl_team_tile chl_tile_begin(chl_tile_encoder *encoder, int32_t group) {
  chl_team_tile tile = {0};
  encoder->current++;
  add_group(&tile, encoder, group);
  if (fits(&tile, encoder)) return tile;
  tile = (chl_team_tile){.num_long = 1, .direct = true};
  encoder->current++;
  add_group(&tile, encoder, group);
  tile.num_sources = CHL_STEP_ENTRIES * tile.num_steps;
  return tile;
}

bool chl_tile_extend(chl_team_tile *tile, chl_tile_encoder *encoder, int32_t group) {
  if (tile->direct) return false;
  chl_team_tile larger = *tile;
  add_group(&larger, encoder, group);
  if (!fits(&larger, encoder)) return false;
  *tile = larger;
  return true;
}

static int longest_first(const void *left, const void *right) {
  const group_steps *a = left, *b = right;
  return a->steps != b->steps ? b->steps - a->steps : a->group - b->group;
}

// Gives each group, longest first, to the warp with the least work so far.
static void share_among_warps(group_steps *list, int32_t count, int32_t loads[CHL_TEAM_WORKERS]) {
  qsort(list, (size_t)count, sizeof *list, longest_first);
  for (group_steps *item = list; item != list + count; item++) {
    for (int32_t warp = 1; warp < CHL_TEAM_WORKERS; warp++) {
      if (loads[warp] < loads[item->warp]) item->warp = warp;
    }
    loads[item->warp] += item->steps + GROUP_OVERHEAD;
  }
}

// Returns how many groups are early: enough to keep the workers busy while the herald stages the
// other groups' lines. `sources` is how many the slices read.
static int32_t choose_early_groups(chl_team_tile *tile, const chl_tile_encoder *encoder,
                                   int32_t first, int32_t sources) {
  const chl_row_groups *groups = encoder->input->groups;
  int32_t cycles = CHL_EARLY_CYCLES;
  for (int32_t early = 1; !tile->direct && early + 2 * CHL_TEAM_WORKERS <= tile->num_groups;
       early++) {
    const int32_t group = first + early - 1;
    for (size_t e = groups->begin[group]; e < groups->begin[group + 1]; e++) {
      sources = CHL_MAX(sources, encoder->sources[groups->columns[e]].slot + 1);
    }
    cycles += CHL_STEP_CYCLES * count_steps(groups, group) + chl_group_cycles(false, true);
    const bool covered = cycles >= CHL_LATE_LINE_CYCLES * (tile->num_sources - sources);
    if (!covered || early % CHL_TEAM_WORKERS != 0) continue;
    tile->num_early_sources = CHL_MIN(CHL_ROUND_UP(sources, 4), tile->num_sources);
    return early;
  }
  tile->num_early_sources = tile->num_sources;
  return tile->num_groups;
}

// Counts the tile again, and returns how many sources its slices read. Sources are numbered in
// order of first use, and the long groups go first, so that all the early ones lead.
static int32_t number_sources(chl_team_tile *tile, chl_tile_encoder *encoder, int32_t first,
                              int32_t end) {
  *tile = chl_tile_begin(encoder, first);
  if (tile->direct) return 0;
  *tile = (chl_team_tile){0};
  encoder->current++;
  for (int32_t group = first; group < end; group++) {
    if (steps_in_slice(tile, encoder, group) > 0) add_group(tile, encoder, group);
  }
  const int32_t for_slices = tile->num_sources;
  for (int32_t group = first; group < end; group++) {
    if (steps_in_slice(tile, encoder, group) == 0) add_group(tile, encoder, group);
  }
  return for_slices;
}

typedef struct {
  uint8_t *bytes;
  const chl_team_tile *tile;
  chl_tile_layout at;
  const chl_tile_encoder *encoder;
  chl_team_warp next;  // Where the next group, step and pair go.
} tile_writer;

static void write_rows(tile_writer *self, const group_steps *item) {
  const chl_tile_encoder *encoder = self->encoder;
  int32_t *pdfs = (int32_t *)(self->bytes + self->at.pdfs);
  chl_team_row *rows = (chl_team_row *)(self->bytes + self->at.rows);
  for (int k = 0; k < CHL_GROUP_ROWS; k++) {
    chl_team_row row = describe_row(encoder->input, item->group, k);
    row.num_steps = item->steps;
    if (encoder->input->backward) {
      row.entry_slot = (uint16_t)encoder->pdfs[row.entry_pdf].slot;
      row.loop_slot = (uint16_t)encoder->pdfs[row.loop_pdf].slot;
      pdfs[row.entry_slot] = row.entry_pdf;
      pdfs[row.loop_slot] = row.loop_pdf;
    }
    rows[CHL_GROUP_ROWS * self->next.first_group + k] = row;
  }
  self->next.first_group++;
}

// Makes entry `i` of the next `steps` read line `slot`, and returns its weights.
static float *place_entry(const tile_writer *self, int32_t steps, int32_t i, int32_t slot) {
  const int32_t half = 2 * self->next.first_pair + steps % 2 + i / CHL_STEP_ENTRIES;
  uint16_t *places = (uint16_t *)(self->bytes + self->at.places);
  places[2 * (half / 2 * CHL_STEP_ENTRIES + i % CHL_STEP_ENTRIES) + half % 2] =
      (uint16_t)(QUADS_PER_LINE * slot);
  const int32_t entry = CHL_STEP_ENTRIES * self->next.first_step + i;
  return (float *)(self->bytes + self->at.weights) + (size_t)CHL_GROUP_ROWS * (size_t)entry;
}

static void pass_steps(tile_writer *self, int32_t steps) {
  self->next.first_pair += CHL_DIVIDE_UP(steps, 2);
  self->next.first_step += steps;
}

// Past the group's end, entries repeat its last source, with weights of zero.
static void write_steps(tile_writer *self, int32_t group, int32_t skipped, int32_t steps) {
  const chl_tile_encoder *encoder = self->encoder;
  const chl_row_groups *groups = encoder->input->groups;
  const size_t end = groups->begin[group + 1];
  size_t e = groups->begin[group] + CHL_STEP_ENTRIES * (size_t)skipped;
  for (int32_t i = 0; i < CHL_STEP_ENTRIES * steps; i++, e++) {
    const int32_t source = groups->columns[CHL_MIN(e, end - 1)];
    const int32_t slot = self->tile->direct ? i : encoder->sources[source].slot;
    ((int32_t *)(self->bytes + self->at.sources))[slot] = encoder->input->lines[source];
    float *weights = place_entry(self, steps, i, slot);
    for (int k = 0; e < end && k < CHL_GROUP_ROWS; k++) {
      weights[k] = groups->weights[e][k ^ (i % CHL_STEP_ENTRIES)];
    }
  }
  pass_steps(self, steps);
}

// Entry 4 w + k is worker w's sum for row k, which is the row of its first weight.
static void write_sum_of_slices(tile_writer *self, const group_steps *item) {
  const int32_t first = self->tile->num_sources + CHL_SLICE_LINES * item->place_among_long;
  for (int32_t i = 0; i < CHL_SLICE_LINES; i++) *place_entry(self, item->steps, i, first + i) = 1;
  pass_steps(self, item->steps);
}

static void write_slices(tile_writer *self, int32_t warp, int32_t first) {
  int32_t *slices = (int32_t *)(self->bytes + self->at.slices);
  for (int32_t group = first; group < first + self->tile->num_groups; group++) {
    const int32_t steps = steps_in_slice(self->tile, self->encoder, group);
    if (steps == 0) continue;
    *slices++ = steps;
    write_steps(self, group, warp * steps, steps);
  }
}

static void write_warps(tile_writer *self, int32_t first, int32_t num_early) {
  const group_steps *list = self->encoder->by_steps;
  chl_team_warp *warps = (chl_team_warp *)(self->bytes + self->at.warps);
  for (int32_t warp = 0; warp < CHL_TEAM_WORKERS; warp++) {
    warps[warp] = self->next;
    warps[warp].first_late_group = self->next.first_group;
    write_slices(self, warp, first);
    for (const group_steps *item = list; item != list + self->tile->num_groups; item++) {
      if (item->warp != warp) continue;
      warps[warp].first_late_group += item < list + num_early;
      write_rows(self, item);
      if (steps_in_slice(self->tile, self->encoder, item->group) > 0) {
        write_sum_of_slices(self, item);
      } else {
        write_steps(self, item->group, 0, item->steps);
      }
    }
  }
  warps[CHL_TEAM_WORKERS] = self->next;
}

chl_status chl_tile_encode(chl_team_tile *out, chl_cuda_arrays *arrays, chl_tile_encoder *encoder,
                           int32_t first, int32_t end) {
  const int32_t for_slices = number_sources(out, encoder, first, end);
  const int32_t num_early = choose_early_groups(out, encoder, first, for_slices);
  group_steps *list = encoder->by_steps;
  for (int32_t group = first, num_long = 0; group < end; group++) {
    list[group - first] = (group_steps){group, own_steps(out, encoder, group), 0, num_long};
    num_long += steps_in_slice(out, encoder, group) > 0;
  }
  int32_t loads[CHL_TEAM_WORKERS] = {0};
  share_among_warps(list, num_early, loads);
  share_among_warps(list + num_early, end - first - num_early, loads);

  const chl_tile_layout at = chl_lay_out_tile(out);
  out->offset = (int64_t)chl_cuda_arrays_extend(arrays, (size_t)at.lines);
  CHL_TRY(arrays->status);
  write_warps(&(tile_writer){arrays->bytes.data + out->offset, out, at, encoder, {0}}, first,
              num_early);
  return CHL_OK;
}
