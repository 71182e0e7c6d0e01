#include "support/graphs.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "fst/builder.h"
#include "fst/io.h"
#include "support/check.h"

enum { MAX_STATES = 7, MAX_ARCS_A_STATE = 3, TEXT_SIZE = 4096 };

static int32_t draw(chl_random *random, int32_t bound) {
  return (int32_t)chl_random_below(random, (uint64_t)bound);
}

static chl_weight random_weight(chl_random *random, chl_builder *builder, float least) {
  const float cost = least + 0.5F * (float)draw(random, 3);
  if (builder->kind == CHL_FST_TROPICAL) return chl_tropical(cost);
  const float acoustic = 0.5F * (float)(draw(random, 2) - 1);
  const int32_t string[] = {1 + draw(random, 2), 1 + draw(random, 2)};
  const size_t length = builder->kind == CHL_FST_COMPACT_LATTICE ? (size_t)draw(random, 3) : 0;
  return (chl_weight){cost - acoustic, acoustic,
                      chl_builder_add_string(builder, (chl_span){string, length})};
}

// Potentials make arcs negative without changing the cost of any path or cycle.
chl_fst random_graph(chl_random *random, chl_fst_kind kind, bool cyclic) {
  const int32_t count = 1 + draw(random, MAX_STATES);
  int32_t names[MAX_STATES];
  float potentials[MAX_STATES];
  for (int32_t s = 0; s < MAX_STATES; s++) {
    names[s] = s;
    potentials[s] = s == 0 ? 0 : 0.5F * (float)draw(random, 4);
  }
  if (draw(random, 2)) chl_random_shuffle(random, names, (size_t)count, sizeof *names);
  chl_builder builder = {.kind = kind, .start = names[0]};
  chl_builder_ensure_states(&builder, count);
  for (int32_t s = 0; s < count; s++) {
    if (draw(random, 3) == 0 || (s == count - 1 && draw(random, 10) > 0)) {
      chl_builder_set_final(&builder, names[s], random_weight(random, &builder, -potentials[s]));
    }
    const int32_t first = cyclic ? 0 : s + 1, choices = cyclic ? count : CHL_MIN(count - first, 3);
    for (int32_t n = choices == 0 ? 0 : CHL_MIN(draw(random, 6), MAX_ARCS_A_STATE); n > 0; n--) {
      const int32_t next = first + draw(random, choices), word = draw(random, 3);
      chl_arc arc = {kind == CHL_FST_COMPACT_LATTICE ? word : draw(random, 3), word, names[next],
                     random_weight(random, &builder, 1 + potentials[next] - potentials[s])};
      if (draw(random, 40) == 0) arc.weight = CHL_WEIGHT_ZERO;
      chl_builder_add_arc(&builder, names[s], arc);
    }
  }
  chl_fst fst = {0};
  assert_ok(chl_builder_finish(&fst, &builder));
  return fst;
}

chl_fst graph_from_text(const char *text, chl_fst_kind kind) {
  char record[TEXT_SIZE];
  chl_input in;
  chl_input_open_memory(&in, record, (size_t)snprintf(record, sizeof record, "\n%s", text));
  chl_fst fst = {0};
  assert_ok(chl_read_fst_text(&fst, &in, kind));
  return fst;
}

const char *graph_text(const chl_fst *fst) {
  static char text[TEXT_SIZE];
  chl_output out = {0};
  chl_write_fst(&out, fst);
  snprintf(text, sizeof text, "%.*s", (int)out.buffer.size - 2, (char *)out.buffer.data + 1);
  assert_ok(chl_output_close(&out, CHL_OK));
  for (char *tab = text; (tab = strchr(tab, '\t')) != NULL;) *tab = ' ';
  return text;
}

static void append(symbols *list, int32_t symbol) {
  assert_true((size_t)list->size < CHL_COUNT(list->items));
  if (symbol != CHL_EPSILON) list->items[list->size++] = symbol;
}

static listed_path weighted(listed_path path, const chl_fst *fst, chl_weight weight) {
  path.cost += chl_weight_cost(weight);
  path.graph += weight.graph;
  const chl_span string = chl_strings_get(&fst->strings, weight.string);
  for (size_t i = 0; i < string.size; i++) append(&path.string, string.data[i]);
  return path;
}

// No potential exceeds 1.5, so no path can come back by more than that.
static void walk(path_list *paths, const chl_fst *fst, int32_t state, const listed_path *so_far,
                 double max_cost) {
  if (so_far->cost == INFINITY || so_far->cost > max_cost + 1.5) return;
  const listed_path ended = weighted(*so_far, fst, fst->final[state]);
  if (ended.cost <= max_cost && ended.cost < INFINITY) assert_ok(chl_vec_push(paths, ended));
  for (const chl_arc *arc = chl_arcs_begin(fst, state); arc != chl_arcs_end(fst, state); arc++) {
    listed_path longer = weighted(*so_far, fst, arc->weight);
    append(&longer.input, arc->ilabel);
    append(&longer.output, arc->olabel);
    walk(paths, fst, arc->next, &longer, max_cost);
  }
}

static int compare_symbols(const symbols *a, const symbols *b) {
  if (a->size != b->size) return a->size - b->size;
  for (int32_t i = 0; i < a->size; i++) {
    if (a->items[i] != b->items[i]) return b->items[i] - a->items[i];
  }
  return 0;
}

bool same_symbols(const symbols *a, const symbols *b) { return compare_symbols(a, b) == 0; }

int compare_weights(const listed_path *a, const listed_path *b) {
  if (a->cost != b->cost) return a->cost < b->cost ? -1 : 1;
  if (a->graph != b->graph) return a->graph < b->graph ? -1 : 1;
  return compare_symbols(&a->string, &b->string);
}

int compare_paths(const void *first, const void *second) {
  const listed_path *a = first, *b = second;
  int order = compare_weights(a, b);
  if (order == 0) order = compare_symbols(&a->output, &b->output);
  return order != 0 ? order : compare_symbols(&a->input, &b->input);
}

static path_list sorted(path_list paths) {
  if (paths.size > 0) qsort(paths.data, paths.size, sizeof *paths.data, compare_paths);
  return paths;
}

path_list list_paths(const chl_fst *fst, double max_cost) {
  path_list paths = {0};
  if (!chl_fst_is_empty(fst)) walk(&paths, fst, fst->start, &(listed_path){0}, max_cost);
  return sorted(paths);
}

path_list list_lattice_paths(const chl_fst *lattice, double max_cost) {
  path_list paths = list_paths(lattice, max_cost);
  for (size_t i = 0; i < paths.size; i++) {
    if (lattice->kind == CHL_FST_LATTICE) paths.data[i].string = paths.data[i].input;
    paths.data[i].input.size = 0;
  }
  return sorted(paths);
}

void keep_distinct(path_list *paths, bool by_input) {
  size_t kept = 0;
  for (size_t i = 0; i < paths->size; i++) {
    const listed_path *path = &paths->data[i];
    bool seen = false;
    for (size_t j = 0; j < kept && !seen; j++) {
      seen = same_symbols(&paths->data[j].output, &path->output) &&
             (!by_input || same_symbols(&paths->data[j].input, &path->input));
    }
    if (!seen) paths->data[kept++] = *path;
  }
  paths->size = kept;
}

bool has_path(const path_list *paths, const listed_path *path) {
  return paths->size > 0 &&
         bsearch(path, paths->data, paths->size, sizeof *path, compare_paths) != NULL;
}

void assert_same_paths(path_list got, path_list wanted) {
  assert_int_equal(got.size, wanted.size);
  for (size_t i = 0; i < CHL_MIN(got.size, wanted.size); i++) {
    assert_int_equal(compare_paths(&got.data[i], &wanted.data[i]), 0);
  }
  chl_vec_clear(&got);
  chl_vec_clear(&wanted);
}

void assert_survives_failed_allocations(graph_operation *operation, const chl_fst *fst) {
  for (long n = 1;; n++) {
    chl_fst copy = {0};
    assert_ok(chl_fst_copy(&copy, fst));
    chl_alloc_fail_at(n);
    const chl_status status = operation(&copy);
    const bool was_spared = chl_alloc_fail_at(0) > 0;
    chl_fst_clear(&copy);
    assert_int_equal(status, was_spared ? CHL_OK : CHL_NOMEM);
    if (was_spared) return;
  }
}
