#include "fst/sort.h"

#include "base/macros.h"
#include "fst/connect.h"

bool chl_fst_is_top_sorted(const chl_fst *fst) {
  for (int32_t s = 0; s < fst->num_states; s++) {
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      if (arc->next <= s) return false;
    }
  }
  return true;
}

enum { UNSEEN, OPEN, FINISHED };

typedef struct {
  int32_t state;
  const chl_arc *arc;  // The next to follow.
} search_frame;

typedef struct {
  const chl_fst *fst;
  uint8_t *marks;
  search_frame *stack;
  int32_t *discovered;  // Filled forwards, if not NULL.
  int32_t *finished;    // Filled backwards, if not NULL.
  bool acyclic;
} depth_first_search;

static search_frame open_state(depth_first_search *search, int32_t state) {
  search->marks[state] = OPEN;
  if (search->discovered != NULL) *search->discovered++ = state;
  return (search_frame){state, chl_arcs_begin(search->fst, state)};
}

static void search_from(depth_first_search *search, int32_t root) {
  size_t depth = 0;
  search_frame frame = open_state(search, root);
  for (;;) {
    if (frame.arc != chl_arcs_end(search->fst, frame.state)) {
      const int32_t next = frame.arc++->next;
      search->acyclic &= search->marks[next] != OPEN;
      if (search->marks[next] != UNSEEN) continue;
      search->stack[depth++] = frame;
      frame = open_state(search, next);
    } else {
      search->marks[frame.state] = FINISHED;
      if (search->finished != NULL) *--search->finished = frame.state;
      if (depth == 0) return;
      frame = search->stack[--depth];
    }
  }
}

static chl_status search_all(depth_first_search *search) {
  const chl_fst *fst = search->fst;
  search->marks = chl_alloc_zeroed((size_t)fst->num_states, sizeof *search->marks);
  search->stack = chl_alloc((size_t)fst->num_states, sizeof *search->stack);
  const bool allocated = search->marks != NULL && search->stack != NULL;
  if (allocated && !chl_fst_is_empty(fst)) search_from(search, fst->start);
  for (int32_t s = 0; allocated && s < fst->num_states; s++) {
    if (search->marks[s] == UNSEEN) search_from(search, s);
  }
  chl_free(search->marks);
  chl_free(search->stack);
  return allocated ? CHL_OK : CHL_NOMEM;
}

chl_status chl_fst_discovery_order(chl_ints *order, const chl_fst *fst) {
  CHL_TRY(chl_vec_resize(order, (size_t)fst->num_states));
  return search_all(&(depth_first_search){.fst = fst, .discovered = order->data});
}

chl_status chl_fst_depth_first_order(chl_ints *order, bool *acyclic, const chl_fst *fst) {
  *acyclic = true;
  CHL_TRY(chl_vec_resize(order, (size_t)fst->num_states));
  if (order->size == 0) return CHL_OK;
  depth_first_search search = {.fst = fst, .finished = order->data + order->size, .acyclic = true};
  CHL_TRY(search_all(&search));
  *acyclic = search.acyclic;
  return CHL_OK;
}

chl_status chl_fst_top_order(chl_ints *order, const chl_fst *fst) {
  bool acyclic;
  CHL_TRY(chl_fst_depth_first_order(order, &acyclic, fst));
  return acyclic ? CHL_OK : chl_fail(CHL_INVALID, "the %s has a cycle", chl_fst_noun(fst));
}

chl_status chl_fst_sort_states(chl_fst *fst, const int32_t *order) {
  int32_t *new_ids = chl_alloc((size_t)fst->num_states, sizeof *new_ids);
  if (new_ids == NULL) return CHL_NOMEM;
  for (int32_t i = 0; i < fst->num_states; i++) new_ids[order[i]] = i;
  const chl_status status = chl_fst_renumber(fst, new_ids, NULL);
  chl_free(new_ids);
  return status;
}

chl_status chl_fst_top_sort(chl_fst *fst) {
  if (chl_fst_is_top_sorted(fst)) return CHL_OK;
  chl_ints order = {0};
  chl_status status = chl_fst_top_order(&order, fst);
  if (status == CHL_OK) status = chl_fst_sort_states(fst, order.data);
  chl_vec_clear(&order);
  return status;
}

// Runs of this many arcs are sorted by insertion, and then merged.
enum { RUN_LENGTH = 16 };

static inline uint64_t sort_key(const chl_arc *arc, chl_fst_side side) {
  const uint64_t input = (uint32_t)arc->ilabel, output = (uint32_t)arc->olabel;
  return side == CHL_INPUT_LABELS ? input << 32 | output : output << 32 | input;
}

static void insertion_sort(chl_arc *arcs, size_t count, chl_fst_side side) {
  for (size_t i = 1; i < count; i++) {
    const chl_arc arc = arcs[i];
    size_t j = i;
    for (; j > 0 && sort_key(&arcs[j - 1], side) > sort_key(&arc, side); j--) arcs[j] = arcs[j - 1];
    arcs[j] = arc;
  }
}

// Merges arcs[0, middle) with arcs[middle, count).
static void merge_runs(chl_arc *arcs, size_t middle, size_t count, chl_arc *spare,
                       chl_fst_side side) {
  memcpy(spare, arcs, middle * sizeof *arcs);
  for (size_t left = 0, right = middle, out = 0; left < middle; out++) {
    const bool from_right =
        right < count && sort_key(&arcs[right], side) < sort_key(&spare[left], side);
    arcs[out] = from_right ? arcs[right++] : spare[left++];
  }
}

static void merge_sort(chl_arc *arcs, size_t count, chl_arc *spare, chl_fst_side side) {
  for (size_t i = 0; i < count; i += RUN_LENGTH) {
    insertion_sort(arcs + i, CHL_MIN(count - i, RUN_LENGTH), side);
  }
  for (size_t width = RUN_LENGTH; width < count; width *= 2) {
    for (size_t i = 0; i + width < count; i += 2 * width) {
      merge_runs(arcs + i, width, CHL_MIN(count - i, 2 * width), spare, side);
    }
  }
}

chl_status chl_fst_sort_arcs(chl_fst *fst, chl_fst_side side) {
  size_t most_arcs = 0;
  for (int32_t s = 0; s < fst->num_states; s++) {
    most_arcs = CHL_MAX(most_arcs, fst->arc_begin[s + 1] - fst->arc_begin[s]);
  }
  chl_arc *spare = chl_alloc(most_arcs, sizeof *spare);
  if (spare == NULL) return CHL_NOMEM;
  for (int32_t s = 0; s < fst->num_states; s++) {
    merge_sort(chl_arcs_begin(fst, s), fst->arc_begin[s + 1] - fst->arc_begin[s], spare, side);
  }
  chl_free(spare);
  return CHL_OK;
}
