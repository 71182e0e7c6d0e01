#include "fst/connect.h"

#include "fst/reverse.h"

static inline bool keeps_arc(const chl_fst *fst, size_t arc, const int32_t *new_ids,
                             const bool *keep_arc) {
  return (keep_arc == NULL || keep_arc[arc]) && new_ids[fst->arcs[arc].next] != CHL_NO_STATE;
}

static void copy_renumbered(chl_fst *out, const chl_fst *fst, const int32_t *old_ids,
                            const int32_t *new_ids, const bool *keep_arc) {
  size_t num_arcs = 0;
  for (int32_t s = 0; s < out->num_states; s++) {
    const int32_t old = old_ids[s];
    out->final[s] = fst->final[old];
    for (size_t i = fst->arc_begin[old]; i < fst->arc_begin[old + 1]; i++) {
      if (!keeps_arc(fst, i, new_ids, keep_arc)) continue;
      out->arcs[num_arcs] = fst->arcs[i];
      out->arcs[num_arcs++].next = new_ids[fst->arcs[i].next];
    }
    out->arc_begin[s + 1] = num_arcs;
  }
  out->start = fst->start == CHL_NO_STATE ? CHL_NO_STATE : new_ids[fst->start];
}

chl_status chl_fst_renumber(chl_fst *fst, const int32_t *new_ids, const bool *keep_arc) {
  if (!chl_fst_is_empty(fst) && new_ids[fst->start] == CHL_NO_STATE) chl_fst_make_empty(fst);
  if (fst->num_states == 0) return CHL_OK;
  int32_t *old_ids = chl_alloc_zeroed((size_t)fst->num_states, sizeof *old_ids);
  if (old_ids == NULL) return CHL_NOMEM;
  int32_t num_states = 0;
  size_t max_arcs = 0;
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (new_ids[s] == CHL_NO_STATE) continue;
    old_ids[new_ids[s]] = s;
    num_states++;
    max_arcs += fst->arc_begin[s + 1] - fst->arc_begin[s];
  }
  chl_fst result = {0};
  const chl_status status = chl_fst_allocate(&result, fst->kind, num_states, max_arcs);
  if (status == CHL_OK) {
    copy_renumbered(&result, fst, old_ids, new_ids, keep_arc);
    result.strings = fst->strings;
    fst->strings = (chl_strings){0};
    chl_fst_move(fst, &result);
  }
  chl_free(old_ids);
  return status;
}

enum { ACCESSIBLE = 1, COACCESSIBLE = 2 };

typedef struct {
  chl_arena arena;
  uint8_t *marks;
  int32_t *stack;  // Later, the new ids.
  size_t depth;
  chl_fst filtered;
} connect_scratch;

// Marks all states in two passes and returns true, unless an arc leads to a lower state.
static bool mark_in_order(uint8_t *marks, const chl_fst *fst, const bool *keep_arc) {
  marks[fst->start] = ACCESSIBLE;
  for (int32_t s = 0; s < fst->num_states; s++) {
    for (size_t i = fst->arc_begin[s]; i < fst->arc_begin[s + 1]; i++) {
      if (fst->arcs[i].next < s) return false;
      if (keep_arc == NULL || keep_arc[i]) marks[fst->arcs[i].next] |= marks[s];
    }
  }
  for (int32_t s = fst->num_states - 1; s >= 0; s--) {
    uint8_t ahead = chl_fst_is_final(fst, s) ? COACCESSIBLE : 0;
    for (size_t i = fst->arc_begin[s]; i < fst->arc_begin[s + 1]; i++) {
      if (keep_arc == NULL || keep_arc[i]) ahead |= marks[fst->arcs[i].next];
    }
    marks[s] |= ahead & COACCESSIBLE;
  }
  return true;
}

static inline void mark_and_push(connect_scratch *scratch, int32_t state, uint8_t mark) {
  if (scratch->marks[state] & mark) return;
  scratch->marks[state] |= mark;
  scratch->stack[scratch->depth++] = state;
}

static void mark_accessible(connect_scratch *scratch, const chl_fst *fst) {
  mark_and_push(scratch, fst->start, ACCESSIBLE);
  while (scratch->depth > 0) {
    const int32_t s = scratch->stack[--scratch->depth];
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      mark_and_push(scratch, arc->next, ACCESSIBLE);
    }
  }
}

static void mark_coaccessible(connect_scratch *scratch, const chl_fst *fst, chl_sources sources) {
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (chl_fst_is_final(fst, s)) mark_and_push(scratch, s, COACCESSIBLE);
  }
  while (scratch->depth > 0) {
    const int32_t s = scratch->stack[--scratch->depth];
    for (size_t i = sources.begin[s]; i < sources.begin[s + 1]; i++) {
      mark_and_push(scratch, sources.states[i], COACCESSIBLE);
    }
  }
}

static chl_status mark_by_search(connect_scratch *scratch, const chl_fst *fst,
                                 const bool *keep_arc) {
  if (keep_arc != NULL) {
    for (int32_t s = 0; s < fst->num_states; s++) scratch->stack[s] = s;
    CHL_TRY(chl_fst_copy(&scratch->filtered, fst));
    CHL_TRY(chl_fst_renumber(&scratch->filtered, scratch->stack, keep_arc));
    fst = &scratch->filtered;
  }
  chl_sources sources;
  CHL_TRY(chl_fst_list_sources(&sources, fst, &scratch->arena));
  memset(scratch->marks, 0, (size_t)fst->num_states);
  mark_accessible(scratch, fst);
  mark_coaccessible(scratch, fst, sources);
  return CHL_OK;
}

static chl_status keep_useful_states(chl_fst *fst, const bool *keep_arc, connect_scratch *scratch) {
  scratch->marks = chl_arena_array(&scratch->arena, uint8_t, (size_t)fst->num_states);
  scratch->stack = chl_arena_array(&scratch->arena, int32_t, (size_t)fst->num_states);
  CHL_TRY(scratch->arena.status);
  if (!mark_in_order(scratch->marks, fst, keep_arc)) {
    CHL_TRY(mark_by_search(scratch, fst, keep_arc));
  }
  int32_t *new_ids = scratch->stack, num_kept = 0;
  for (int32_t s = 0; s < fst->num_states; s++) {
    new_ids[s] = scratch->marks[s] == (ACCESSIBLE | COACCESSIBLE) ? num_kept++ : CHL_NO_STATE;
  }
  if (num_kept == fst->num_states && keep_arc == NULL) return CHL_OK;
  return chl_fst_renumber(fst, new_ids, keep_arc);
}

chl_status chl_fst_filter_arcs(chl_fst *fst, const bool *keep_arc) {
  if (chl_fst_is_empty(fst)) {
    chl_fst_make_empty(fst);
    return CHL_OK;
  }
  connect_scratch scratch = {0};
  const chl_status status = keep_useful_states(fst, keep_arc, &scratch);
  chl_arena_clear(&scratch.arena);
  chl_fst_clear(&scratch.filtered);
  return status;
}

chl_status chl_fst_connect(chl_fst *fst) { return chl_fst_filter_arcs(fst, NULL); }
