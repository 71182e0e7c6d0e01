#include "loss/cuda/team_encode.h"

#include <stdlib.h>

#include "base/macros.h"
#include "loss/cuda/team_costs.h"

enum {
  QUADS_PER_LINE = CHL_LINE_BYTES / 16,
  MAX_SOURCES = (UINT16_MAX + 1) / QUADS_PER_LINE,
  GROUP_OVERHEAD = 10,  // The time that a warp spends on a group besides its steps, in steps.
};

typedef struct chl_group_steps {
  int32_t group, steps, warp;
} group_steps;

chl_status chl_tile_encoder_init(chl_tile_encoder *out, const chl_team_input *input,
                                 chl_arena *arena) {
  *out = (chl_tile_encoder){
      .input = input,
      .sources = chl_arena_array(arena, chl_tile_mark, (size_t)input->matrix->num_states),
      .pdfs = chl_arena_array(arena, chl_tile_mark, (size_t)input->matrix->num_pdfs),
      .by_steps = chl_arena_array(arena, group_steps, (size_t)input->groups->num_groups)};
  return arena->status;
}

static int32_t count_steps(const chl_row_groups *groups, int32_t group) {
  return (int32_t)CHL_DIVIDE_UP(groups->begin[group + 1] - groups->begin[group], CHL_STEP_ENTRIES);
}

// A row that only fills its group has a spare state number, and nothing ever enters it.
static chl_team_row describe_row(const chl_team_input *input, int32_t group, int k) {
  const int32_t state = input->groups->rows[group][k], steps = count_steps(input->groups, group);
  if (state == CHL_NO_ROW) {
    return (chl_team_row){.state = CHL_GROUP_ROWS * (input->groups->num_groups - 1) + k,
                          .num_steps = steps};
  }
  const chl_den_state *s = &input->matrix->states[state];
  return (chl_team_row){input->lines[state], s->entry_pdf, s->loop_pdf,   0,    0,
                        s->loop_prob,        s->initial,   s->entry_leak, steps};
}

static void mark(chl_tile_mark *item, int32_t *count, uint32_t tile) {
  if (item->tile != tile) *item = (chl_tile_mark){tile, (*count)++};
}

static void add_group(chl_team_tile *tile, chl_tile_encoder *encoder, int32_t group) {
  const chl_row_groups *groups = encoder->input->groups;
  tile->num_groups++;
  tile->num_steps += count_steps(groups, group);
  tile->most_steps = CHL_MAX(tile->most_steps, count_steps(groups, group));
  tile->num_pairs += CHL_DIVIDE_UP(count_steps(groups, group), 2);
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
  return tile->num_sources <= MAX_SOURCES && chl_lay_out_tile(tile).own <= encoder->input->capacity;
}

chl_team_tile chl_tile_begin(chl_tile_encoder *encoder, int32_t group) {
  chl_team_tile tile = {0};
  encoder->current++;
  add_group(&tile, encoder, group);
  tile.direct = !fits(&tile, encoder);
  if (tile.direct) tile.num_sources = CHL_STEP_ENTRIES * tile.num_steps;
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
static void share_among_warps(group_steps *list, int32_t loads[CHL_TEAM_WORKERS],
                              const chl_row_groups *groups, int32_t first, int32_t count) {
  for (int32_t i = 0; i < count; i++)
    list[i] = (group_steps){first + i, count_steps(groups, first + i), 0};
  qsort(list, (size_t)count, sizeof *list, longest_first);
  for (group_steps *item = list; item != list + count; item++) {
    for (int32_t warp = 1; warp < CHL_TEAM_WORKERS; warp++) {
      if (loads[warp] < loads[item->warp]) item->warp = warp;
    }
    loads[item->warp] += item->steps + GROUP_OVERHEAD;
  }
}

static void write_rows(uint8_t *bytes, const chl_team_tile *tile, const chl_tile_encoder *encoder,
                       int32_t group, int32_t place) {
  const chl_tile_layout at = chl_lay_out_tile(tile);
  int32_t *pdfs = (int32_t *)(bytes + at.pdfs);
  for (int k = 0; k < CHL_GROUP_ROWS; k++) {
    chl_team_row row = describe_row(encoder->input, group, k);
    if (encoder->input->backward) {
      row.entry_slot = (uint16_t)encoder->pdfs[row.entry_pdf].slot;
      row.loop_slot = (uint16_t)encoder->pdfs[row.loop_pdf].slot;
      pdfs[row.entry_slot] = row.entry_pdf;
      pdfs[row.loop_slot] = row.loop_pdf;
    }
    ((chl_team_row *)(bytes + at.rows))[CHL_GROUP_ROWS * place + k] = row;
  }
}

// The last step is filled up with entries that repeat a source, with weights of zero.
static void write_entries(uint8_t *bytes, const chl_team_tile *tile,
                          const chl_tile_encoder *encoder, const group_steps *item,
                          chl_team_warp first) {
  const chl_row_groups *groups = encoder->input->groups;
  const chl_tile_layout at = chl_lay_out_tile(tile);
  const size_t begin = groups->begin[item->group], end = groups->begin[item->group + 1];
  for (int32_t i = 0; i < CHL_STEP_ENTRIES * item->steps; i++) {
    const int32_t entry = CHL_STEP_ENTRIES * first.first_step + i;
    const int32_t half = 2 * first.first_pair + item->steps % 2 + i / CHL_STEP_ENTRIES;
    const size_t e = begin + (size_t)i;
    const int32_t source = groups->columns[CHL_MIN(e, end - 1)];
    const int32_t slot = tile->direct ? entry : encoder->sources[source].slot;
    ((int32_t *)(bytes + at.sources))[slot] = encoder->input->lines[source];
    ((uint16_t *)(bytes +
                  at.places))[2 * (half / 2 * CHL_STEP_ENTRIES + i % CHL_STEP_ENTRIES) + half % 2] =
        (uint16_t)(QUADS_PER_LINE * slot);
    float *weights = (float *)(bytes + at.weights) + (size_t)CHL_GROUP_ROWS * (size_t)entry;
    for (int k = 0; e < end && k < CHL_GROUP_ROWS; k++) {
      weights[k] = groups->weights[e][k ^ (i % CHL_STEP_ENTRIES)];
    }
  }
}

// Returns how many groups are early: enough to keep the workers busy while the herald stages the
// other groups' lines. Sources are numbered in order of first use, so the early ones come first.
static int32_t choose_early_groups(chl_team_tile *tile, const chl_tile_encoder *encoder,
                                   int32_t first) {
  const chl_row_groups *groups = encoder->input->groups;
  int32_t sources = 0, cycles = CHL_EARLY_CYCLES;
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

chl_status chl_tile_encode(chl_team_tile *out, chl_cuda_arrays *arrays, chl_tile_encoder *encoder,
                           int32_t first, int32_t end) {
  *out = chl_tile_begin(encoder, first);
  for (int32_t group = first + 1; group < end; group++) add_group(out, encoder, group);
  const int32_t num_early = choose_early_groups(out, encoder, first);
  const chl_tile_layout at = chl_lay_out_tile(out);
  out->offset = (int64_t)chl_cuda_arrays_extend(arrays, (size_t)at.lines);
  CHL_TRY(arrays->status);
  uint8_t *bytes = arrays->bytes.data + out->offset;

  const group_steps *list = encoder->by_steps;
  int32_t loads[CHL_TEAM_WORKERS] = {0};
  share_among_warps(encoder->by_steps, loads, encoder->input->groups, first, num_early);
  share_among_warps(encoder->by_steps + num_early, loads, encoder->input->groups, first + num_early,
                    end - first - num_early);
  chl_team_warp next = {0};
  for (int32_t warp = 0; warp <= CHL_TEAM_WORKERS; warp++) {
    chl_team_warp *stored = (chl_team_warp *)(bytes + at.warps) + warp;
    next.first_late_group = next.first_group;
    *stored = next;
    for (const group_steps *item = list; item != list + (end - first); item++) {
      if (item->warp != warp) continue;
      stored->first_late_group += item < list + num_early;
      write_rows(bytes, out, encoder, item->group, next.first_group++);
      write_entries(bytes, out, encoder, item, next);
      next.first_pair += CHL_DIVIDE_UP(item->steps, 2);
      next.first_step += item->steps;
    }
  }
  return CHL_OK;
}
