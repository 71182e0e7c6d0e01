// D(s, q) is the least edit distance between a path to state s and the first q reference words. A
// state's row of D follows from the rows of its predecessors, and the path from tracing back.
//
// Two things keep a long utterance affordable. With H(q) a lower bound on the errors after q
// (oracle_bound.h), rows hold only the q whose D + H is within a bound. That is H(0) plus a slack
// which doubles until the end is reached. And states are taken in blocks: when one is full, the
// rows that no later state needs are freed, to be worked out again if the trace comes to them.
//
// A row cannot be cut to the q near its own least D: a path that is behind at one state may make
// fewer errors after it. Nor does the method of edit_distance.c apply, as a graph has no diagonals.
//
// A confusion network whose slots can be skipped defeats the bound, and gets D from
// slot_distances.h.
#include "lat/oracle.h"

#include "base/interrupt.h"
#include "base/macros.h"
#include "base/sort.h"
#include "fst/epsilon.h"
#include "fst/reverse.h"
#include "fst/sort.h"
#include "lat/oracle_bound.h"
#include "lat/prepare.h"
#include "lat/slot_distances.h"
#include "prof/range.h"

enum { FIRST_SLACK = 16, FAR = INT32_MAX / 2 };

typedef struct {
  int32_t *distance;  // For q from `first` up to `end`.
  int32_t first, end;
} row;

typedef struct {
  chl_fst graph;  // Words only, with one final state.
  bool is_acyclic;
  int32_t final;
  const int32_t *reference;
  int32_t length, bound;
  chl_ints errors_after;  // H, by q.
  size_t block_cells;
  chl_fst reversed;
  CHL_VEC(row) rows;
  chl_ints blocks;   // The first state of each.
  chl_ints scratch;  // By q; all FAR between uses.
  chl_ints order;
  chl_slot_distances *slots;  // In place of the rows, or NULL.
} search;

static int32_t distance_at(const search *s, int32_t state, int32_t q) {
  if (s->slots != NULL) return q >= 0 ? chl_slot_distance(s->slots, state, q) : FAR;
  const row *r = &s->rows.data[state];
  return q >= r->first && q < r->end ? r->distance[q - r->first] : FAR;
}

static void free_row(row *r) {
  chl_free(r->distance);
  *r = (row){0};
}

static void cross_arc(const search *s, const row *from, int32_t word) {
  int32_t *to = s->scratch.data + from->first;
  const int32_t *before = from->distance, count = from->end - from->first;
  for (int32_t i = 0; i < count; i++) to[i] = CHL_MIN(to[i], before[i] + (word != CHL_EPSILON));
  if (word == CHL_EPSILON) return;
  const int32_t paired = CHL_MIN(count, s->length - from->first);
  for (int32_t i = 0; i < paired; i++) {
    to[i + 1] = CHL_MIN(to[i + 1], before[i] + (word != s->reference[from->first + i]));
  }
}

static bool is_within_bound(const search *s, int32_t distance, int32_t q) {
  return distance + s->errors_after.data[q] <= s->bound;
}

// Works out a state's row in `scratch`, and returns the part that it wrote to.
static row gather(const search *s, int32_t state) {
  row span = {s->scratch.data, s->length + 1, 0};
  if (state == s->graph.start) {
    span.distance[0] = span.first = 0;
    span.end = 1;
  }
  for (const chl_arc *in = chl_arcs_begin(&s->reversed, state);
       in != chl_arcs_end(&s->reversed, state); in++) {
    const row *from = &s->rows.data[in->next];
    if (from->distance == NULL) continue;
    cross_arc(s, from, in->olabel);
    span.first = CHL_MIN(span.first, from->first);
    span.end = CHL_MAX(span.end, CHL_MIN(from->end, s->length) + 1);
  }
  int32_t *d = span.distance, q = span.first + 1;
  for (; q <= s->length && (q < span.end || is_within_bound(s, d[q - 1] + 1, q)); q++) {
    d[q] = CHL_MIN(d[q], d[q - 1] + 1);
  }
  if (span.end > 0) span.end = q;
  return span;
}

static chl_status update_row(bool *changed, search *s, int32_t state) {
  const row span = gather(s, state);
  int32_t first = span.first, end = span.end;
  while (first < end && !is_within_bound(s, span.distance[first], first)) first++;
  while (first < end && !is_within_bound(s, span.distance[end - 1], end - 1)) end--;
  row *r = &s->rows.data[state];
  const size_t bytes = first < end ? (size_t)(end - first) * sizeof(int32_t) : 0;
  if (bytes > 0 && (first != r->first || end != r->end ||
                    memcmp(r->distance, span.distance + first, bytes) != 0)) {
    free_row(r);
    int32_t *copy = chl_alloc(bytes, 1);
    if (copy == NULL) return CHL_NOMEM;
    *r = (row){memcpy(copy, span.distance + first, bytes), first, end};
    *changed = true;
  }
  for (int32_t q = span.first; q < span.end; q++) span.distance[q] = FAR;
  return CHL_OK;
}

// Frees the rows of the open block that no state from `next` on needs, and opens a block there.
static chl_status close_block(search *s, int32_t next) {
  for (int32_t state = s->blocks.data[s->blocks.size - 1]; state < next; state++) {
    const chl_arc *arc = chl_arcs_begin(&s->graph, state), *end = chl_arcs_end(&s->graph, state);
    while (arc != end && arc->next < next) arc++;
    if (arc == end) free_row(&s->rows.data[state]);
  }
  return chl_vec_push(&s->blocks, next);
}

// One sweep settles an acyclic graph; a cyclic one is swept until no row changes.
static chl_status fill_rows(search *s) {
  for (size_t i = 0; i < s->rows.size; i++) free_row(&s->rows.data[i]);
  s->blocks.size = 0;
  CHL_TRY(chl_vec_push(&s->blocks, 0));
  bool changed;
  do {
    changed = false;
    size_t cells = 0;
    for (int32_t state = 0; state < s->graph.num_states; state++) {
      if (s->is_acyclic && cells > s->block_cells) {
        CHL_TRY(close_block(s, state));
        cells = 0;
      }
      if (state % 1024 == 0) CHL_TRY(chl_check_interrupt());
      CHL_TRY(update_row(&changed, s, state));
      cells += (size_t)(s->rows.data[state].end - s->rows.data[state].first);
    }
  } while (changed && !s->is_acyclic);
  return CHL_OK;
}

// Makes sure that the predecessors of `state` have their rows.
static chl_status reopen_block(search *s, int32_t state) {
  if (state >= s->blocks.data[s->blocks.size - 1]) return CHL_OK;
  while (state < s->blocks.data[s->blocks.size - 1]) s->blocks.size--;
  while (s->rows.size > (size_t)state + 1) free_row(&s->rows.data[--s->rows.size]);
  bool changed;
  for (int32_t i = s->blocks.data[s->blocks.size - 1]; i < state; i++) {
    CHL_TRY(update_row(&changed, s, i));
  }
  return CHL_OK;
}

typedef struct {
  int32_t state, q;
} position;

static bool is_substitution(const search *s, int32_t word, int32_t q) {
  return word != CHL_EPSILON && q > 0 && word != s->reference[q - 1];
}

// Takes one step back along a best alignment, and returns the word of the arc that it crossed. Of
// steps that tie, it prefers pairing to inserting to deleting, and then the highest word, which
// most often agrees with Kaldi.
static int32_t step_back(position *at, chl_word_errors *errors, const search *s) {
  const int32_t distance = distance_at(s, at->state, at->q);
  const chl_arc *paired = NULL, *inserted = NULL, *end = chl_arcs_end(&s->reversed, at->state);
  for (const chl_arc *in = chl_arcs_begin(&s->reversed, at->state); in != end; in++) {
    const int32_t word = in->olabel, q = at->q - (word != CHL_EPSILON);
    if (distance_at(s, in->next, q) + is_substitution(s, word, at->q) == distance) {
      if (paired == NULL || word > paired->olabel) paired = in;
    } else if (word != CHL_EPSILON && distance_at(s, in->next, at->q) + 1 == distance) {
      if (inserted == NULL || word > inserted->olabel) inserted = in;
    }
  }
  if (paired != NULL) {
    errors->substitutions += is_substitution(s, paired->olabel, at->q);
    *at = (position){paired->next, at->q - (paired->olabel != CHL_EPSILON)};
    return paired->olabel;
  }
  if (inserted != NULL) {
    errors->insertions++;
    at->state = inserted->next;
    return inserted->olabel;
  }
  errors->deletions++;
  at->q--;
  return CHL_EPSILON;
}

static chl_status trace_back(chl_oracle *out, search *s) {
  out->errors = (chl_word_errors){.words = s->length};
  out->words.size = 0;
  for (position at = {s->final, s->length}; at.state != s->graph.start || at.q > 0;) {
    if (s->slots != NULL) {
      chl_slot_distances_seek(s->slots, at.state, at.q);
    } else {
      CHL_TRY(reopen_block(s, at.state));
    }
    const int32_t word = step_back(&at, &out->errors, s);
    if (word != CHL_EPSILON) CHL_TRY(chl_vec_push(&out->words, word));
  }
  chl_reverse_ints(out->words.data, out->words.size);
  return CHL_OK;
}

static chl_status make_word_graph(search *s, const chl_fst *lattice, const chl_intern *wildcards) {
  chl_fst *graph = &s->graph;
  CHL_TRY(chl_fst_copy(graph, lattice));
  CHL_TRY(chl_lattice_trim(graph));
  for (size_t i = 0; i < chl_fst_num_arcs(graph); i++) {
    chl_arc *arc = &graph->arcs[i];
    const int32_t word = chl_is_wildcard(wildcards, arc->olabel) ? CHL_EPSILON : arc->olabel;
    *arc = (chl_arc){word, word, arc->next, CHL_WEIGHT_ONE};
  }
  CHL_TRY(chl_fst_depth_first_order(&s->order, &s->is_acyclic, graph));
  CHL_TRY(chl_fst_sort_states(graph, s->order.data));
  // Tracing back could circle for ever among epsilons.
  if (!s->is_acyclic) CHL_TRY(chl_fst_remove_epsilons(graph));
  CHL_TRY(chl_lattice_join_final_states(graph));
  while (!chl_fst_is_final(graph, s->final)) s->final++;
  return chl_fst_reverse_arcs(&s->reversed, graph);
}

static chl_status find_oracle(chl_oracle *out, search *s, const chl_fst *lattice,
                              chl_span reference, const chl_intern *wildcards) {
  CHL_TRY(chl_vec_assign(&out->reference, reference.data, reference.size));
  chl_drop_wildcards(&out->reference, wildcards);
  if (out->reference.size + (size_t)lattice->num_states > FAR / 4) {
    return chl_fail(CHL_LIMIT, "the lattice and its reference are too long to compare");
  }
  s->reference = out->reference.data;
  s->length = (int32_t)out->reference.size;
  CHL_TRY(make_word_graph(s, lattice, wildcards));
  if (chl_is_skippable_network(&s->graph)) {
    CHL_TRY(chl_slot_distances_new(&s->slots, &s->graph, chl_span_of(&out->reference)));
    return trace_back(out, s);
  }
  CHL_TRY(chl_vec_resize_zeroed(&s->rows, (size_t)s->graph.num_states));
  for (int32_t q = 0; q <= s->length; q++) CHL_TRY(chl_vec_push(&s->scratch, FAR));
  CHL_TRY(chl_vec_resize_zeroed(&s->errors_after, (size_t)s->length + 1));
  if (s->length > 4 * FIRST_SLACK) {  // Shorter rows have too little to gain.
    CHL_TRY(chl_bound_oracle_errors(s->errors_after.data, &s->graph, chl_span_of(&out->reference)));
  }
  for (int32_t slack = FIRST_SLACK;; slack *= 2) {
    s->bound = s->errors_after.data[0] + slack;
    CHL_TRY(fill_rows(s));
    if (distance_at(s, s->final, s->length) <= s->bound) return trace_back(out, s);
  }
}

chl_status chl_lattice_oracle(chl_oracle *out, const chl_fst *lattice, chl_span reference,
                              const chl_intern *wildcards, size_t block_cells) {
  CHL_BLOCK_RANGE("oracle");
  search s = {.block_cells = block_cells};
  const chl_status status = find_oracle(out, &s, lattice, reference, wildcards);
  for (size_t i = 0; i < s.rows.size; i++) free_row(&s.rows.data[i]);
  chl_slot_distances_free(s.slots);
  chl_fst_clear(&s.graph);
  chl_fst_clear(&s.reversed);
  chl_vec_clear(&s.rows);
  chl_vec_clear(&s.blocks);
  chl_vec_clear(&s.scratch);
  chl_vec_clear(&s.order);
  chl_vec_clear(&s.errors_after);
  return status;
}

void chl_oracle_clear(chl_oracle *oracle) {
  chl_vec_clear(&oracle->words);
  chl_vec_clear(&oracle->reference);
  oracle->errors = (chl_word_errors){0};
}
