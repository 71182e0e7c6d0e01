#include "fst/share_suffixes.h"

#include "base/intern.h"
#include "prof/range.h"

// Another pass is made if the last one merged more than one state in this many.
enum { WORTHWHILE_SHARE = 200 };

// Open addressing. The states themselves are the keys, so nothing is copied.
typedef struct {
  uint32_t hash;
  int32_t state_plus_one;
} slot;

typedef struct {
  chl_fst *fst;
  int32_t *leader;  // By state: itself, or one that it was merged with.
  slot *slots;
  size_t num_slots;
} sharer;

static inline int32_t find_leader(const sharer *work, int32_t state) {
  while (work->leader[state] != state) state = work->leader[state];
  return state;
}

static inline size_t arc_bytes(const chl_fst *fst, int32_t state) {
  return (fst->arc_begin[state + 1] - fst->arc_begin[state]) * sizeof(chl_arc);
}

static bool are_alike(const chl_fst *fst, int32_t a, int32_t b) {
  return fst->final[a].graph == fst->final[b].graph && arc_bytes(fst, a) == arc_bytes(fst, b) &&
         memcmp(chl_arcs_begin(fst, a), chl_arcs_begin(fst, b), arc_bytes(fst, a)) == 0;
}

// The first state of this pass that is like `state`, which may be itself.
static int32_t find_alike(sharer *work, int32_t state) {
  const chl_fst *fst = work->fst;
  const uint32_t hash = (uint32_t)(chl_hash(chl_arcs_begin(fst, state), arc_bytes(fst, state)) ^
                                   chl_hash(&fst->final[state].graph, sizeof(float)));
  for (size_t i = (uint64_t)hash * work->num_slots >> 32;;
       i = i + 1 < work->num_slots ? i + 1 : 0) {
    slot *at = &work->slots[i];
    if (at->state_plus_one == 0) *at = (slot){hash, state + 1};
    const int32_t other = at->state_plus_one - 1;
    if (other == state || (at->hash == hash && are_alike(fst, other, state))) return other;
  }
}

// Returns how many states it merged.
static int32_t merge_backwards(sharer *work) {
  chl_fst *fst = work->fst;
  memset(work->slots, 0, work->num_slots * sizeof *work->slots);
  int32_t num_merged = 0;
  for (int32_t s = fst->num_states - 1; s >= 0; s--) {
    if (work->leader[s] != s) continue;
    for (chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      arc->next = find_leader(work, arc->next);
    }
    work->leader[s] = find_alike(work, s);
    num_merged += work->leader[s] != s;
  }
  return num_merged;
}

// Moves the leaders and their arcs down over the other states.
static void keep_leaders(const sharer *work, int32_t *new_ids) {
  chl_fst *fst = work->fst;
  int32_t num_states = 0;
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (work->leader[s] == s) new_ids[s] = num_states++;
  }
  for (int32_t s = 0; s < fst->num_states; s++) new_ids[s] = new_ids[find_leader(work, s)];
  size_t num_arcs = 0;
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (work->leader[s] != s) continue;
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

// Gives back the memory past the end of an array, if the allocator will.
static void *shrunk(void *array, size_t count, size_t size) {
  void *smaller = chl_realloc(array, count, size);
  return smaller != NULL ? smaller : array;
}

chl_status chl_fst_share_suffixes(chl_fst *fst) {
  CHL_BLOCK_RANGE("share suffixes");
  if (chl_fst_is_empty(fst)) return CHL_OK;
  const size_t num_states = (size_t)fst->num_states;
  chl_arena arena = {0};
  sharer work = {fst, chl_arena_array(&arena, int32_t, num_states),
                 chl_arena_array(&arena, slot, 2 * num_states), 2 * num_states};
  int32_t *new_ids = chl_arena_array(&arena, int32_t, num_states);
  const chl_status status = arena.status;
  if (status == CHL_OK) {
    for (int32_t s = 0; s < fst->num_states; s++) work.leader[s] = s;
    while (merge_backwards(&work) > fst->num_states / WORTHWHILE_SHARE) continue;
    keep_leaders(&work, new_ids);
    fst->arcs = shrunk(fst->arcs, chl_fst_num_arcs(fst), sizeof *fst->arcs);
    fst->final = shrunk(fst->final, (size_t)fst->num_states, sizeof *fst->final);
    fst->arc_begin = shrunk(fst->arc_begin, (size_t)fst->num_states + 1, sizeof *fst->arc_begin);
  }
  chl_arena_clear(&arena);
  return status;
}
