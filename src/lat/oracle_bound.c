// A stretch of the reference that no part of any path spells costs every path an error. The
// reference is cut greedily into such stretches: all the states that can have read the current one
// are followed word by word, and when none is left the next stretch begins. This is the bound of
// Li and Durbin, "Fast and accurate short read alignment with Burrows-Wheeler transform" (2009).
#include "lat/oracle_bound.h"

#include "base/intern.h"
#include "base/macros.h"

enum { WORK_PER_ARC = 32, NO_ARC = -1 };

typedef struct {
  const chl_fst *lattice;
  chl_arena arena;
  chl_intern words;
  int64_t *last_arc;      // By id in `words`.
  int64_t *previous_arc;  // By arc: the one before it that has its word.
  size_t *reached_at;     // By state: 1 + the last position at which it joined `reached`.
  chl_ints states, reached;
  int64_t work_left;
} follower;

static chl_status index_arcs_by_word(follower *f) {
  for (size_t i = 0; i < chl_fst_num_arcs(f->lattice); i++) {
    const int32_t word = f->lattice->arcs[i].olabel, count = chl_intern_count(&f->words);
    if (word == CHL_EPSILON) continue;
    int32_t id;
    CHL_TRY(chl_intern_add(&id, &f->words, &word, sizeof word));
    f->previous_arc[i] = id < count ? f->last_arc[id] : NO_ARC;
    f->last_arc[id] = (int64_t)i;
  }
  return CHL_OK;
}

static chl_status reach(follower *f, int32_t state, size_t position) {
  if (f->reached_at[state] == position + 1) return CHL_OK;
  f->reached_at[state] = position + 1;
  return chl_vec_push(&f->reached, state);
}

static chl_status follow_arcs(follower *f, int32_t state, int32_t word, size_t position) {
  const chl_arc *arc = chl_arcs_begin(f->lattice, state), *end = chl_arcs_end(f->lattice, state);
  f->work_left -= 1 + (end - arc);
  for (; arc != end; arc++) {
    if (arc->olabel == word) CHL_TRY(reach(f, arc->next, position));
  }
  return CHL_OK;
}

// Moves `states` on by a word. With no states a stretch begins, which it may do anywhere.
static chl_status read_word(follower *f, int32_t word, size_t position) {
  f->reached.size = 0;
  const int32_t id = f->states.size == 0 ? chl_intern_find(&f->words, &word, sizeof word) : -1;
  for (int64_t i = id < 0 ? NO_ARC : f->last_arc[id]; i != NO_ARC; i = f->previous_arc[i]) {
    f->work_left--;
    CHL_TRY(reach(f, f->lattice->arcs[i].next, position));
  }
  for (size_t i = 0; i < f->states.size; i++) {
    CHL_TRY(follow_arcs(f, f->states.data[i], word, position));
  }
  for (size_t i = 0; i < f->reached.size; i++) {
    CHL_TRY(follow_arcs(f, f->reached.data[i], CHL_EPSILON, position));
  }
  CHL_SWAP(f->states, f->reached);
  return CHL_OK;
}

static chl_status count_stretches(int32_t *errors_after, follower *f, chl_span reference) {
  const size_t num_arcs = chl_fst_num_arcs(f->lattice);
  f->last_arc = chl_arena_array(&f->arena, int64_t, num_arcs);
  f->previous_arc = chl_arena_array(&f->arena, int64_t, num_arcs);
  f->reached_at = chl_arena_array(&f->arena, size_t, (size_t)f->lattice->num_states);
  CHL_TRY(f->arena.status);
  CHL_TRY(index_arcs_by_word(f));
  f->work_left = WORK_PER_ARC * (int64_t)num_arcs;
  memset(errors_after, 0, (reference.size + 1) * sizeof *errors_after);
  for (size_t q = 0, begin = 0; q < reference.size && f->work_left >= 0; q++) {
    CHL_TRY(read_word(f, reference.data[q], q));
    if (f->states.size > 0) continue;
    errors_after[begin] = 1;
    begin = q + 1;
  }
  for (size_t q = reference.size; q-- > 0;) errors_after[q] += errors_after[q + 1];
  return CHL_OK;
}

chl_status chl_bound_oracle_errors(int32_t *errors_after, const chl_fst *lattice,
                                   chl_span reference) {
  follower f = {.lattice = lattice};
  const chl_status status = count_stretches(errors_after, &f, reference);
  chl_arena_clear(&f.arena);
  chl_intern_clear(&f.words);
  chl_vec_clear(&f.states);
  chl_vec_clear(&f.reached);
  return status;
}
