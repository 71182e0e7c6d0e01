#include "loss/den_matrix.h"

#include <stdlib.h>

#include "base/intern.h"
#include "base/macros.h"

enum { NO_PDF = -1, MAX_GROWTH = 8, HARMLESS_ARCS = 1 << 16 };

// A state of the matrix: a merged state of the graph, and the pdf that enters it.
typedef struct {
  int32_t state, pdf;
} split_state;

typedef struct {
  chl_den_graph merged;
  chl_intern arc_lists, splits;
  CHL_VEC(chl_den_arc) arcs;
  const chl_den_arc **loops;  // For each merged state; NULL if it has none.
  chl_arena arena;
} scratch;

static int compare_arcs(const void *left, const void *right) {
  const chl_den_arc *a = left, *b = right;
  if (a->next != b->next) return a->next < b->next ? -1 : 1;
  if (a->pdf != b->pdf) return a->pdf < b->pdf ? -1 : 1;
  return (a->prob > b->prob) - (a->prob < b->prob);
}

// Sorts the arcs and adds up parallel ones. Returns how many are left.
static size_t sort_and_sum(chl_den_arc *arcs, size_t count) {
  if (count > 1) qsort(arcs, count, sizeof *arcs, compare_arcs);
  size_t kept = 0;
  for (size_t a = 0; a < count; a++) {
    if (kept > 0 && arcs[kept - 1].next == arcs[a].next && arcs[kept - 1].pdf == arcs[a].pdf) {
      arcs[kept - 1].prob += arcs[a].prob;
    } else {
      arcs[kept++] = arcs[a];
    }
  }
  return kept;
}

// States with equal arcs and final probabilities have equal futures, so only the sum of their
// alphas matters. A state's key is its arcs, and then one more that holds its final probability.
static chl_status merge_states(scratch *work, const chl_den_graph *graph) {
  int32_t *merged_state = chl_arena_array(&work->arena, int32_t, (size_t)graph->num_states);
  chl_den_graph *merged = &work->merged;
  merged->arc_begin = chl_arena_array(&work->arena, size_t, (size_t)graph->num_states + 1);
  merged->arcs = chl_arena_array(&work->arena, chl_den_arc, graph->arc_begin[graph->num_states]);
  merged->initial = chl_arena_array(&work->arena, float, (size_t)graph->num_states);
  merged->final = chl_arena_array(&work->arena, float, (size_t)graph->num_states);
  CHL_TRY(work->arena.status);
  for (int32_t state = 0; state < graph->num_states; state++) {
    const size_t begin = graph->arc_begin[state];
    CHL_TRY(chl_vec_assign(&work->arcs, graph->arcs + begin, graph->arc_begin[state + 1] - begin));
    work->arcs.size = sort_and_sum(work->arcs.data, work->arcs.size);
    CHL_TRY(chl_vec_push(&work->arcs, ((chl_den_arc){.prob = graph->final[state]})));
    const size_t size = work->arcs.size * sizeof(chl_den_arc);
    CHL_TRY(chl_intern_add(&merged_state[state], &work->arc_lists, work->arcs.data, size));
    merged->initial[merged_state[state]] += graph->initial[state];
  }
  merged->num_states = chl_intern_count(&work->arc_lists);
  for (int32_t state = 0; state < merged->num_states; state++) {
    size_t size;
    const chl_den_arc *list = chl_intern_key(&work->arc_lists, state, &size);
    chl_den_arc *arcs = merged->arcs + merged->arc_begin[state];
    const size_t count = size / sizeof *list - 1;
    merged->final[state] = list[count].prob;
    for (size_t a = 0; a < count; a++) {
      arcs[a] = (chl_den_arc){merged_state[list[a].next], list[a].pdf, list[a].prob};
    }
    merged->arc_begin[state + 1] = merged->arc_begin[state] + sort_and_sum(arcs, count);
  }
  return CHL_OK;
}

static int32_t find_split(const scratch *work, int32_t state, int32_t pdf) {
  const split_state key = {state, pdf};
  return chl_intern_find(&work->splits, &key, sizeof key);
}

static chl_status add_split(scratch *work, int32_t state, int32_t pdf) {
  const split_state key = {state, pdf};
  int32_t id;
  return chl_intern_add(&id, &work->splits, &key, sizeof key);
}

static split_state get_split(const scratch *work, int32_t id) {
  return *(const split_state *)chl_intern_key(&work->splits, id, NULL);
}

// Of several self-loops, the one kept apart is one whose pdf would otherwise force a split.
static chl_status choose_loop(scratch *work, int32_t state) {
  const chl_den_graph *graph = &work->merged;
  const chl_den_arc *begin = graph->arcs + graph->arc_begin[state];
  const chl_den_arc *end = graph->arcs + graph->arc_begin[state + 1];
  for (const chl_den_arc *arc = begin; arc != end; arc++) {
    if (arc->next == state &&
        (work->loops[state] == NULL || find_split(work, state, arc->pdf) < 0)) {
      work->loops[state] = arc;
    }
  }
  for (const chl_den_arc *arc = begin; arc != end; arc++) {
    if (arc->next == state && arc != work->loops[state]) CHL_TRY(add_split(work, state, arc->pdf));
  }
  return CHL_OK;
}

static chl_status split_states(scratch *work) {
  const chl_den_graph *graph = &work->merged;
  work->loops = chl_arena_array(&work->arena, const chl_den_arc *, (size_t)graph->num_states);
  bool *entered = chl_arena_array(&work->arena, bool, (size_t)graph->num_states);
  CHL_TRY(work->arena.status);
  for (int32_t state = 0; state < graph->num_states; state++) {
    for (size_t a = graph->arc_begin[state]; a < graph->arc_begin[state + 1]; a++) {
      const chl_den_arc *arc = &graph->arcs[a];
      if (arc->next != state) CHL_TRY(add_split(work, arc->next, arc->pdf));
    }
  }
  for (int32_t state = 0; state < graph->num_states; state++) CHL_TRY(choose_loop(work, state));
  for (int32_t id = 0; id < chl_intern_count(&work->splits); id++) {
    entered[get_split(work, id).state] = true;
  }
  for (int32_t state = 0; state < graph->num_states; state++) {
    if (!entered[state]) CHL_TRY(add_split(work, state, NO_PDF));
  }
  return CHL_OK;
}

static chl_status allocate_rows(chl_sparse *rows, scratch *work) {
  const chl_den_graph *graph = &work->merged;
  rows->num_rows = rows->num_columns = chl_intern_count(&work->splits);
  rows->begin = chl_arena_array(&work->arena, size_t, (size_t)rows->num_rows + 1);
  CHL_TRY(work->arena.status);
  for (int32_t id = 0; id < rows->num_rows; id++) {
    const int32_t state = get_split(work, id).state;
    rows->begin[id + 1] = rows->begin[id] + graph->arc_begin[state + 1] - graph->arc_begin[state] -
                          (work->loops[state] != NULL);
  }
  const size_t before = graph->arc_begin[graph->num_states], after = rows->begin[rows->num_rows];
  if (after > HARMLESS_ARCS && after / MAX_GROWTH > before) {
    return chl_fail(CHL_LIMIT, "splitting states by pdf would make %zu arcs of %zu", after, before);
  }
  rows->entries = chl_arena_array(&work->arena, chl_sparse_entry, after);
  return work->arena.status;
}

static void fill_state(chl_den_state *out, chl_sparse_entry *entries, scratch *work,
                       split_state split) {
  chl_den_graph *graph = &work->merged;
  const chl_den_arc *loop = work->loops[split.state];
  out->loop_pdf = loop != NULL ? loop->pdf : CHL_MAX(split.pdf, 0);
  out->entry_pdf = split.pdf != NO_PDF ? split.pdf : out->loop_pdf;
  out->loop_prob = loop != NULL ? loop->prob : 0;
  out->final = graph->final[split.state];
  // The copies have one future, so the first may take all of the initial probability.
  out->initial = graph->initial[split.state];
  graph->initial[split.state] = 0;
  for (size_t a = graph->arc_begin[split.state]; a < graph->arc_begin[split.state + 1]; a++) {
    const chl_den_arc *arc = &graph->arcs[a];
    if (arc != loop)
      *entries++ = (chl_sparse_entry){find_split(work, arc->next, arc->pdf), arc->prob};
  }
}

static chl_status build(chl_den_matrix *out, const chl_den_graph *graph, scratch *work) {
  CHL_TRY(merge_states(work, graph));
  CHL_TRY(split_states(work));
  chl_sparse rows;
  CHL_TRY(allocate_rows(&rows, work));
  out->num_states = rows.num_rows;
  out->states = chl_arena_array(&out->arena, chl_den_state, (size_t)out->num_states);
  CHL_TRY(out->arena.status);
  for (int32_t id = 0; id < out->num_states; id++) {
    fill_state(&out->states[id], rows.entries + rows.begin[id], work, get_split(work, id));
  }
  CHL_TRY(chl_sparse_transpose(&out->incoming, &rows, &out->arena));
  for (int32_t id = 0; id < out->num_states; id++) {
    double sum = 0;
    for (size_t e = out->incoming.begin[id]; e < out->incoming.begin[id + 1]; e++) {
      const chl_sparse_entry entry = out->incoming.entries[e];
      sum += (double)entry.weight * out->states[entry.column].initial;
    }
    out->states[id].entry_leak = (float)sum;
  }
  return chl_sparse_transpose(&out->outgoing, &out->incoming, &out->arena);
}

chl_status chl_den_matrix_init(chl_den_matrix *out, const chl_den_graph *graph) {
  *out = (chl_den_matrix){.num_pdfs = graph->num_pdfs};
  scratch work = {0};
  const chl_status status = build(out, graph, &work);
  chl_intern_clear(&work.arc_lists);
  chl_intern_clear(&work.splits);
  chl_vec_clear(&work.arcs);
  chl_arena_clear(&work.arena);
  if (status != CHL_OK) chl_den_matrix_clear(out);
  return status;
}

void chl_den_matrix_clear(chl_den_matrix *matrix) {
  chl_arena_clear(&matrix->arena);
  *matrix = (chl_den_matrix){0};
}
