#include "fst/share_suffixes.h"

#include "prof/range.h"

// Another pass is made if the last one merged more than one state in this many.
enum { WORTHWHILE_SHARE = 200 };

// Open addressing. The states themselves are the keys, so nothing is copied. A state whose arcs
// change is entered again; its old slot does no harm, since states are compared as they now are.
typedef struct {
  uint32_t hash;
  int32_t state_plus_one;
} slot;

typedef struct {
  chl_fst *fst;
  int32_t *leader;      // By state: itself, or one that it was merged with.
  uint64_t *is_merged;  // A bit for each state. Unlike `leader`, it fits the cache.
  slot *slots;
  size_t num_slots, num_entered;
} sharer;

static inline bool is_leader(const sharer *work, int32_t state) {
  return !(work->is_merged[state / 64] >> state % 64 & 1);
}

static inline int32_t find_leader(const sharer *work, int32_t state) {
  while (!is_leader(work, state)) state = work->leader[state];
  return state;
}

static inline uint64_t mix(uint64_t hash, uint32_t high, uint32_t low) {
  hash = (hash ^ ((uint64_t)high << 32 | low)) * 0x9e3779b97f4a7c15U;
  return hash ^ hash >> 32;
}

static inline uint32_t bits_of(float cost) {
  uint32_t bits;
  memcpy(&bits, &cost, sizeof bits);
  return bits;
}

static uint32_t hash_state(const chl_fst *fst, int32_t state) {
  uint64_t hash = bits_of(fst->final[state].graph);
  for (const chl_arc *arc = chl_arcs_begin(fst, state); arc != chl_arcs_end(fst, state); arc++) {
    hash = mix(hash, (uint32_t)arc->ilabel, (uint32_t)arc->olabel);
    hash = mix(hash, bits_of(arc->weight.graph), (uint32_t)arc->next);
  }
  return (uint32_t)mix(hash, 0, 0);
}

static bool are_alike(const chl_fst *fst, int32_t s, int32_t t) {
  const chl_arc *a = chl_arcs_begin(fst, s), *b = chl_arcs_begin(fst, t);
  const ptrdiff_t count = chl_arcs_end(fst, s) - a;
  if (fst->final[s].graph != fst->final[t].graph || chl_arcs_end(fst, t) - b != count) return false;
  for (ptrdiff_t i = 0; i < count; i++) {
    if (a[i].ilabel != b[i].ilabel || a[i].olabel != b[i].olabel || a[i].next != b[i].next ||
        a[i].weight.graph != b[i].weight.graph) {
      return false;
    }
  }
  return true;
}

// Merges the state with one like it, and returns true, or else enters it in the table.
static bool merge_or_enter(sharer *work, int32_t state) {
  const uint32_t hash = hash_state(work->fst, state);
  size_t i = (uint64_t)hash * work->num_slots >> 32;
  for (; work->slots[i].state_plus_one != 0; i = i + 1 < work->num_slots ? i + 1 : 0) {
    if (work->slots[i].hash != hash) continue;
    const int32_t other = find_leader(work, work->slots[i].state_plus_one - 1);
    if (other == state || !are_alike(work->fst, other, state)) continue;
    work->leader[state] = other;
    work->is_merged[state / 64] |= (uint64_t)1 << state % 64;
    return true;
  }
  // The first pass fills at most half of the table, and later ones must leave some free.
  if (work->num_entered < work->num_slots * 3 / 4) {
    work->slots[i] = (slot){hash, state + 1};
    work->num_entered++;
  }
  return false;
}

// Returns how many states it merged. After the first pass, only states that change are looked up.
static int32_t merge_backwards(sharer *work, bool is_first) {
  chl_fst *fst = work->fst;
  int32_t num_merged = 0;
  for (int32_t s = fst->num_states - 1; s >= 0; s--) {
    if (!is_leader(work, s)) continue;
    bool is_new = is_first;
    for (chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      if (is_leader(work, arc->next)) continue;
      arc->next = find_leader(work, arc->next);
      is_new = true;
    }
    if (is_new) num_merged += merge_or_enter(work, s);
  }
  return num_merged;
}

// Moves the leaders and their arcs down over the other states.
static void keep_leaders(const sharer *work, int32_t *new_ids) {
  chl_fst *fst = work->fst;
  int32_t num_states = 0;
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (is_leader(work, s)) new_ids[s] = num_states++;
  }
  for (int32_t s = 0; s < fst->num_states; s++) new_ids[s] = new_ids[find_leader(work, s)];
  size_t num_arcs = 0;
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (!is_leader(work, s)) continue;
    const size_t begin = fst->arc_begin[s], end = fst->arc_begin[s + 1];
    fst->arc_begin[new_ids[s]] = num_arcs;
    fst->final[new_ids[s]] = fst->final[s];
    for (size_t i = begin; i < end; i++, num_arcs++) {
      fst->arcs[num_arcs] = fst->arcs[i];
      fst->arcs[num_arcs].next = new_ids[fst->arcs[i].next];
    }
  }
  fst->arc_begin[num_states] = num_arcs;
  fst->start = new_ids[fst->start];
  fst->num_states = num_states;
}

// Frees the ends of the arrays, which merged states no longer fill.
static chl_status shrink_arrays(chl_fst *fst) {
  chl_arc *arcs = chl_realloc(fst->arcs, chl_fst_num_arcs(fst), sizeof *arcs);
  if (arcs == NULL) return CHL_NOMEM;
  fst->arcs = arcs;
  chl_weight *final = chl_realloc(fst->final, (size_t)fst->num_states, sizeof *final);
  if (final == NULL) return CHL_NOMEM;
  fst->final = final;
  size_t *arc_begin = chl_realloc(fst->arc_begin, (size_t)fst->num_states + 1, sizeof *arc_begin);
  if (arc_begin == NULL) return CHL_NOMEM;
  fst->arc_begin = arc_begin;
  return CHL_OK;
}

chl_status chl_fst_share_suffixes(chl_fst *fst) {
  CHL_BLOCK_RANGE("share suffixes");
  if (chl_fst_is_empty(fst)) return CHL_OK;
  const size_t num_states = (size_t)fst->num_states;
  chl_arena arena = {0};
  sharer work = {.fst = fst,
                 .leader = chl_arena_array(&arena, int32_t, num_states),
                 .is_merged = chl_arena_array(&arena, uint64_t, num_states / 64 + 1),
                 .slots = chl_arena_array(&arena, slot, 2 * num_states),
                 .num_slots = 2 * num_states};
  int32_t *new_ids = chl_arena_array(&arena, int32_t, num_states);
  const chl_status status = arena.status;
  if (status == CHL_OK) {
    bool is_first = true;
    while (merge_backwards(&work, is_first) > fst->num_states / WORTHWHILE_SHARE) is_first = false;
    keep_leaders(&work, new_ids);
  }
  chl_arena_clear(&arena);
  return status == CHL_OK ? shrink_arrays(fst) : status;
}
