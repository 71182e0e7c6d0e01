#include "lm/rescore.h"

#include "base/intern.h"
#include "base/macros.h"
#include "fst/builder.h"
#include "fst/connect.h"
#include "fst/map.h"
#include "fst/sort.h"
#include "lat/determinize.h"
#include "lat/prepare.h"
#include "prof/range.h"

enum { NO_PAIR = -1, END_OF_SENTENCE = 0 };

// A history and a word, or a history and a state of the lattice.
typedef struct {
  int32_t history, other;
} pair;

typedef struct {
  int32_t history;
  float cost;
} lm_step;

// A state of the result. Those of one state of the lattice form a list.
typedef struct {
  int32_t history, older, number;
} split_state;

typedef struct {
  const chl_word_scorer *scorer;
  float scale;
  int32_t missing_word;
  chl_bytes next;
  chl_intern histories;  // The model's states.
  chl_intern asked;      // A lattice asks for the same word after the same history many times.
  CHL_VEC(lm_step) answers;
  chl_intern arrivals;  // The same for a history at a state of the lattice.
  CHL_VEC(lm_step) narrowed;
  chl_intern pairs;
  CHL_VEC(split_state) splits;  // By pair.
  chl_ints newest;              // By state of the lattice: 1 + the head of its list.
  chl_builder result;
} rescorer;

static chl_status look_up(lm_step *step, rescorer *r, int32_t history, int32_t word) {
  int32_t id;
  CHL_TRY(chl_intern_add(&id, &r->asked, &(pair){history, word}, sizeof(pair)));
  if ((size_t)id < r->answers.size) {
    *step = r->answers.data[id];
    return CHL_OK;
  }
  const chl_word_scorer *scorer = r->scorer;
  size_t size;
  const void *state = chl_intern_key(&r->histories, history, &size);
  *step = (lm_step){0};
  if (word == END_OF_SENTENCE) {
    CHL_TRY(scorer->finish(&step->cost, scorer->model, state, size));
  } else {
    CHL_TRY(scorer->advance(&r->next, &step->cost, scorer->model, state, size, word));
    CHL_TRY(chl_intern_add(&step->history, &r->histories, r->next.data, r->next.size));
  }
  return chl_vec_push(&r->answers, *step);
}

static chl_status narrow(lm_step *step, rescorer *r, const chl_fst *lattice, int32_t state) {
  if (r->scorer->narrow == NULL) return CHL_OK;
  int32_t id;
  CHL_TRY(chl_intern_add(&id, &r->arrivals, &(pair){step->history, state}, sizeof(pair)));
  if ((size_t)id == r->narrowed.size) {
    size_t size;
    const void *history = chl_intern_key(&r->histories, step->history, &size);
    CHL_TRY(chl_vec_assign(&r->next, history, size));
    lm_step rest = {.cost = r->scorer->narrow(&r->next, r->scorer->model, lattice, state)};
    CHL_TRY(chl_intern_add(&rest.history, &r->histories, r->next.data, r->next.size));
    CHL_TRY(chl_vec_push(&r->narrowed, rest));
  }
  *step = (lm_step){r->narrowed.data[id].history, step->cost + r->narrowed.data[id].cost};
  return CHL_OK;
}

static chl_status name_split(int32_t *id, rescorer *r, int32_t history, int32_t state) {
  CHL_TRY(chl_intern_add(id, &r->pairs, &(pair){history, state}, sizeof(pair)));
  if ((size_t)*id < r->splits.size) return CHL_OK;
  CHL_TRY(chl_vec_push(&r->splits, (split_state){history, r->newest.data[state] - 1, 0}));
  r->newest.data[state] = *id + 1;
  return CHL_OK;
}

// Until all states have their numbers, an arc leads to the id of a pair.
static chl_status expand(rescorer *r, const chl_fst *lattice, int32_t state, int32_t id) {
  const int32_t history = r->splits.data[id].history;
  const int32_t source = r->splits.data[id].number = chl_builder_add_state(&r->result);
  lm_step step;
  if (chl_fst_is_final(lattice, state)) {
    CHL_TRY(look_up(&step, r, history, END_OF_SENTENCE));
    chl_weight final = lattice->final[state];
    final.graph += r->scale * step.cost;
    if (isfinite(final.graph)) chl_builder_set_final(&r->result, source, final);
  }
  for (size_t i = lattice->arc_begin[state]; i < lattice->arc_begin[state + 1]; i++) {
    chl_arc arc = lattice->arcs[i];
    CHL_TRY(look_up(&step, r, history, arc.olabel));
    CHL_TRY(narrow(&step, r, lattice, arc.next));
    arc.weight.graph += r->scale * step.cost;
    if (!isfinite(arc.weight.graph)) {
      r->missing_word = arc.olabel;
      continue;
    }
    CHL_TRY(name_split(&arc.next, r, step.history, arc.next));
    chl_builder_add_arc(&r->result, source, arc);
  }
  return r->result.status;
}

// Takes the lattice's states in order, so the result is sorted too.
static chl_status split_states(rescorer *r, chl_fst *lattice) {
  CHL_TRY(chl_vec_resize_zeroed(&r->newest, (size_t)lattice->num_states));
  int32_t history, id;
  CHL_TRY(r->scorer->begin(&r->next, r->scorer->model));
  CHL_TRY(chl_intern_add(&history, &r->histories, r->next.data, r->next.size));
  CHL_TRY(name_split(&id, r, history, lattice->start));
  for (int32_t s = 0; s < lattice->num_states; s++) {
    for (id = r->newest.data[s] - 1; id != NO_PAIR; id = r->splits.data[id].older) {
      CHL_TRY(expand(r, lattice, s, id));
    }
  }
  for (size_t i = 0; i < r->result.arcs.size; i++) {
    r->result.arcs.data[i].next = r->splits.data[r->result.arcs.data[i].next].number;
  }
  CHL_SWAP(r->result.strings, lattice->strings);
  CHL_TRY(chl_builder_finish(lattice, &r->result));
  return chl_fst_connect(lattice);
}

chl_status chl_keep_best_paths(chl_fst *lattice, float scale) {
  const chl_determinize_options options = {
      .beam = INFINITY, .delta = 1.0F / 1024, .max_mem = INT32_MAX};
  double beam;
  chl_fst_scale(lattice, 1.0 / scale, 1);
  CHL_TRY(chl_lattice_determinize(lattice, &beam, &options));
  chl_fst_scale(lattice, scale, 1);
  if (isinf(beam)) return CHL_OK;
  return chl_fail(CHL_LIMIT, "determinising the lattice would take over 2 GiB; prune it first");
}

// The arcs are sorted by word.
static bool is_deterministic(const chl_fst *lattice) {
  for (int32_t s = 0; s < lattice->num_states; s++) {
    for (size_t i = lattice->arc_begin[s]; i < lattice->arc_begin[s + 1]; i++) {
      const int32_t word = lattice->arcs[i].olabel;
      if (word == CHL_EPSILON) return false;
      if (i > lattice->arc_begin[s] && word == lattice->arcs[i - 1].olabel) return false;
    }
  }
  return true;
}

chl_status chl_lattice_rescore(chl_fst *lattice, int32_t *missing_word,
                               const chl_word_scorer *scorer, float scale) {
  CHL_BLOCK_RANGE("rescore");
  *missing_word = 0;
  CHL_TRY(chl_lattice_prepare_compact(lattice));
  CHL_TRY(chl_fst_sort_arcs(lattice, CHL_OUTPUT_LABELS));
  if (!is_deterministic(lattice)) CHL_TRY(chl_keep_best_paths(lattice, scale));
  if (chl_fst_is_empty(lattice)) return chl_fail(CHL_INVALID, CHL_NO_PATH_MESSAGE);
  rescorer r = {.scorer = scorer, .scale = scale, .result.kind = CHL_FST_COMPACT_LATTICE};
  const chl_status status = split_states(&r, lattice);
  chl_vec_clear(&r.next);
  chl_intern_clear(&r.histories);
  chl_intern_clear(&r.asked);
  chl_vec_clear(&r.answers);
  chl_intern_clear(&r.arrivals);
  chl_vec_clear(&r.narrowed);
  chl_intern_clear(&r.pairs);
  chl_vec_clear(&r.splits);
  chl_vec_clear(&r.newest);
  chl_builder_clear(&r.result);
  *missing_word = r.missing_word;
  if (status != CHL_OK || !chl_fst_is_empty(lattice)) return status;
  if (r.missing_word == 0) return chl_fail(CHL_INVALID, "the model can end no path of the lattice");
  return chl_fail(CHL_INVALID, "no path is left: the model lacks word %d", r.missing_word);
}
