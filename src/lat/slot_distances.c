// Neighbouring cells differ by at most 1, so a row is held as two bits for each cell, and the next
// follows by one addition: Myers, "A fast bit-vector algorithm for approximate string matching
// based on dynamic programming" (1999). A reference word matches a slot if any of its arcs has that
// word. An epsilon arc takes the lesser of the old row and the new one, so only the cells that fall
// change.
#include "lat/slot_distances.h"

#include <math.h>

#include "base/intern.h"
#include "base/interrupt.h"
#include "base/macros.h"

enum { CELLS = 64, NONE = -1 };

// 64 cells of a row. Bit i of `up` or `down` says that cell i + 1 is above or below cell i.
typedef struct {
  uint64_t up, down;
  int32_t first;  // The distance in cell 0.
} stretch;

// Where one stretch of the reference has a word.
typedef struct {
  uint64_t positions;
  int32_t stretch, previous;  // The latter is the word's occurrence before this one, or NONE.
} occurrence;

struct chl_slot_distances {
  const chl_fst *network;
  chl_arena arena;
  chl_intern words;
  int32_t *last_occurrence;  // By id in `words`.
  occurrence *occurrences;
  uint64_t *matches;  // By stretch; all zero between uses.
  int32_t width;      // Stretches in a row.
  int32_t interval;   // States from one checkpoint to the next.
  stretch *checkpoints;
  stretch *segment;  // The rows of the states from `segment_start` to the next checkpoint.
  int32_t segment_start;
};

bool chl_is_skippable_network(const chl_fst *graph) {
  int32_t skippable = 0;
  for (int32_t state = 0; state < graph->num_states; state++) {
    bool has_epsilon = false;
    for (const chl_arc *arc = chl_arcs_begin(graph, state); arc != chl_arcs_end(graph, state);
         arc++) {
      if (arc->next != state + 1) return false;
      has_epsilon |= arc->olabel == CHL_EPSILON;
    }
    skippable += has_epsilon;
  }
  return skippable > graph->num_states / 2;
}

static chl_status index_reference(chl_slot_distances *t, chl_span reference) {
  for (int32_t q = 0, count = 0; (size_t)q < reference.size; q++) {
    const int32_t known = chl_intern_count(&t->words);
    int32_t id;
    CHL_TRY(chl_intern_add(&id, &t->words, &reference.data[q], sizeof *reference.data));
    const int32_t last = id < known ? t->last_occurrence[id] : NONE;
    if (last == NONE || t->occurrences[last].stretch != q / CELLS) {
      t->occurrences[count] = (occurrence){0, q / CELLS, last};
      t->last_occurrence[id] = count++;
    }
    t->occurrences[t->last_occurrence[id]].positions |= UINT64_C(1) << q % CELLS;
  }
  return CHL_OK;
}

// Fills the first `width` of t->matches, and returns whether the slot can be skipped.
static bool match_slot(const chl_slot_distances *t, int32_t slot, int32_t width) {
  bool has_epsilon = false;
  const chl_arc *end = chl_arcs_end(t->network, slot);
  for (const chl_arc *arc = chl_arcs_begin(t->network, slot); arc != end; arc++) {
    has_epsilon |= arc->olabel == CHL_EPSILON;
    const int32_t id = chl_intern_find(&t->words, &arc->olabel, sizeof arc->olabel);
    for (int32_t i = id < 0 ? NONE : t->last_occurrence[id]; i != NONE;) {
      const occurrence *found = &t->occurrences[i];
      if (found->stretch < width) t->matches[found->stretch] |= found->positions;
      i = found->previous;
    }
  }
  return has_epsilon;
}

// From the row before a slot to the row after it, which may be in the same place. A cell *rises* or
// *falls* if it is higher or lower in the new row. Cell 0 of a stretch is the last of the one
// before.
static void cross_slot(stretch *to, const stretch *from, const chl_slot_distances *t, int32_t slot,
                       int32_t width) {
  const bool has_epsilon = match_slot(t, slot, width);
  uint64_t first_rises = !has_epsilon, first_falls = 0;
  for (int32_t i = 0; i < width; i++) {
    const uint64_t up = from[i].up, down = from[i].down, matches = t->matches[i];
    t->matches[i] = 0;
    // A fall begins at a match, and is carried along the cells that go up.
    const uint64_t begins = matches | first_falls;
    const uint64_t carried = (((begins & up) + up) ^ up) | begins;
    const uint64_t falls = up & carried, left_falls = falls << 1 | first_falls;
    const int32_t first = from[i].first + (int32_t)first_rises - (int32_t)first_falls;
    first_falls = falls >> (CELLS - 1);
    if (has_epsilon) {
      to[i] = (stretch){(up & ~falls) | (left_falls & ~down), down & ~left_falls, first};
      continue;
    }
    const uint64_t rises = down | ~(carried | up), left_rises = rises << 1 | first_rises;
    first_rises = rises >> (CELLS - 1);
    to[i] = (stretch){left_falls | ~(matches | down | left_rises), left_rises & (matches | down),
                      first};
  }
}

static stretch *row_at(const chl_slot_distances *t, stretch *rows, int32_t index) {
  return rows + (size_t)index * (size_t)t->width;
}

static chl_status fill_checkpoints(chl_slot_distances *t, int32_t count) {
  for (int32_t i = 0; i < t->width; i++) t->checkpoints[i] = (stretch){UINT64_MAX, 0, CELLS * i};
  for (int32_t slot = 0; slot < (count - 1) * t->interval; slot++) {
    if (slot % t->interval == 0) CHL_TRY(chl_check_interrupt());
    stretch *next = row_at(t, t->checkpoints, slot / t->interval + 1);
    cross_slot(next, slot % t->interval == 0 ? next - t->width : next, t, slot, t->width);
  }
  return CHL_OK;
}

chl_status chl_slot_distances_new(chl_slot_distances **out, const chl_fst *network,
                                  chl_span reference) {
  chl_slot_distances *t = *out = chl_alloc_zeroed(1, sizeof *t);
  if (t == NULL) return CHL_NOMEM;
  const size_t width = reference.size / CELLS + 1;
  t->network = network;
  t->width = (int32_t)width;
  t->interval = (int32_t)sqrt(network->num_states);
  t->segment_start = NONE;
  const int32_t count = (network->num_states - 1) / t->interval + 1;
  t->last_occurrence = chl_arena_array(&t->arena, int32_t, reference.size);
  t->occurrences = chl_arena_array(&t->arena, occurrence, reference.size);
  t->matches = chl_arena_array(&t->arena, uint64_t, width);
  t->checkpoints = chl_arena_array(&t->arena, stretch, (size_t)count * width);
  t->segment = chl_arena_array(&t->arena, stretch, ((size_t)t->interval + 1) * width);
  CHL_TRY(t->arena.status);
  CHL_TRY(index_reference(t, reference));
  return fill_checkpoints(t, count);
}

void chl_slot_distances_free(chl_slot_distances *table) {
  if (table == NULL) return;
  chl_arena_clear(&table->arena);
  chl_intern_clear(&table->words);
  chl_free(table);
}

void chl_slot_distances_seek(chl_slot_distances *table, int32_t state, int32_t q) {
  const int32_t checkpoint = CHL_MAX(state - 1, 0) / table->interval;
  const int32_t start = checkpoint * table->interval, width = q / CELLS + 1;
  if (start == table->segment_start) return;
  table->segment_start = start;
  memcpy(table->segment, row_at(table, table->checkpoints, checkpoint),
         (size_t)width * sizeof(stretch));
  for (int32_t slot = start; slot < state; slot++) {
    stretch *row = row_at(table, table->segment, slot - start);
    cross_slot(row + table->width, row, table, slot, width);
  }
}

int32_t chl_slot_distance(const chl_slot_distances *table, int32_t state, int32_t q) {
  const stretch *cells = row_at(table, table->segment, state - table->segment_start) + q / CELLS;
  const uint64_t before = (UINT64_C(1) << q % CELLS) - 1;
  return cells->first + __builtin_popcountll(cells->up & before) -
         __builtin_popcountll(cells->down & before);
}
