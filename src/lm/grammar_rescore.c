// With exact back-off, a state of the graph is a state of the scorer. Otherwise the graph is
// determinised as it is used: a state of the scorer is a subset of the graph's, the few histories
// that the words so far can lead to, each with how much more it costs than the best.
#include "lm/grammar_rescore.h"

#include "base/macros.h"
#include "fst/compose.h"
#include "fst/map.h"
#include "fst/sort.h"
#include "lat/prepare.h"
#include "lm/rescore.h"

// Costs on a grid are summed exactly, so subsets that should be equal have equal bytes.
static const float COST_STEP = 1.0F / 65536;

typedef struct {
  int32_t state;
  float cost;
} member;

static chl_status begin_exact(chl_bytes *state, const void *model) {
  const chl_grammar *grammar = model;
  return chl_vec_assign(state, &grammar->fst.start, sizeof grammar->fst.start);
}

static chl_status advance_exact(chl_bytes *next, float *cost, const void *model, const void *state,
                                size_t size, int32_t word) {
  const chl_grammar *grammar = model;
  const chl_match match = chl_matcher_find(&grammar->matcher, *(const int32_t *)state, word);
  const bool found = match.begin != match.end;
  *cost = found ? match.backoff.graph + match.begin->weight.graph : INFINITY;
  return chl_vec_assign(next, found ? &match.begin->next : state, size);
}

static chl_status finish_exact(float *cost, const void *model, const void *state, size_t size) {
  (void)size;
  *cost = chl_matcher_final(&((const chl_grammar *)model)->matcher, *(const int32_t *)state).graph;
  return CHL_OK;
}

static inline const chl_arc *own_arc(const chl_fst *fst, int32_t state, int32_t label) {
  const chl_arc *arc = label == CHL_EPSILON ? chl_arcs_begin(fst, state)
                                            : chl_arcs_find(fst, state, CHL_INPUT_LABELS, label);
  return arc != chl_arcs_end(fst, state) && arc->ilabel == label ? arc : NULL;
}

static inline member follow(member from, const chl_arc *arc) {
  return (member){arc->next, from.cost + chl_round_cost(arc->weight.graph, COST_STEP)};
}

// Adds a member and all that it backs off to. The subset stays in order of state.
static chl_status add_member(chl_bytes *subset, const chl_grammar *grammar, member added) {
  while (isfinite(added.cost)) {
    CHL_TRY(chl_vec_reserve(subset, subset->size + sizeof added));
    member *at = (member *)subset->data, *end = at + subset->size / sizeof added;
    while (at != end && at->state < added.state) at++;
    if (at == end || at->state != added.state) {
      memmove(at + 1, at, (size_t)(end - at) * sizeof added);
      subset->size += sizeof added;
    } else if (at->cost <= added.cost) {
      break;
    }
    *at = added;
    const chl_arc *backoff = own_arc(&grammar->fst, added.state, grammar->backoff_label);
    if (backoff == NULL) break;
    added = follow(added, backoff);
  }
  return CHL_OK;
}

static chl_status begin_best(chl_bytes *state, const void *model) {
  state->size = 0;
  return add_member(state, model, (member){((const chl_grammar *)model)->fst.start, 0});
}

static chl_status advance_best(chl_bytes *next, float *cost, const void *model, const void *state,
                               size_t size, int32_t word) {
  const chl_grammar *grammar = model;
  const member *from = state;
  next->size = 0;
  *cost = INFINITY;
  for (size_t i = 0; i < size / sizeof *from && word != grammar->backoff_label; i++) {
    const chl_arc *arc = own_arc(&grammar->fst, from[i].state, word);
    if (arc == NULL) continue;
    const member reached = follow(from[i], arc);
    *cost = CHL_MIN(*cost, reached.cost);
    CHL_TRY(add_member(next, grammar, reached));
  }
  member *members = (member *)next->data;
  for (size_t i = 0; i < next->size / sizeof *members; i++) members[i].cost -= *cost;
  return CHL_OK;
}

static chl_status finish_best(float *cost, const void *model, const void *state, size_t size) {
  const chl_fst *fst = &((const chl_grammar *)model)->fst;
  const member *members = state;
  *cost = INFINITY;
  for (size_t i = 0; i < size / sizeof *members; i++) {
    *cost = CHL_MIN(*cost, members[i].cost + fst->final[members[i].state].graph);
  }
  return CHL_OK;
}

static bool can_go_on(const chl_fst *fst, int32_t state, const chl_fst *lattice, int32_t at) {
  for (const chl_arc *arc = chl_arcs_begin(lattice, at); arc != chl_arcs_end(lattice, at); arc++) {
    if (own_arc(fst, state, arc->olabel) != NULL) return true;
  }
  return chl_fst_is_final(lattice, at) && chl_fst_is_final(fst, state);
}

static float narrow_best(chl_bytes *state, const void *model, const chl_fst *lattice, int32_t at) {
  member *members = (member *)state->data;
  size_t kept = 0;
  float least = INFINITY;
  for (size_t i = 0; i < state->size / sizeof *members; i++) {
    if (!can_go_on(&((const chl_grammar *)model)->fst, members[i].state, lattice, at)) continue;
    least = CHL_MIN(least, members[i].cost);
    members[kept++] = members[i];
  }
  for (size_t i = 0; i < kept; i++) members[i].cost -= least;
  state->size = kept * sizeof *members;
  return kept > 0 ? least : 0;
}

typedef struct {
  bool is_sorted, is_deterministic, is_acceptor, has_finite_costs;
  int32_t least_silent, most_silent;  // The input labels of the arcs that write nothing.
} survey;

// One pass, since the graph may be far larger than the lattices that it rescores.
static survey survey_arcs(const chl_fst *fst) {
  survey found = {true, true, true, true, INT32_MAX, CHL_EPSILON};
  for (int32_t s = 0; s < fst->num_states; s++) {
    int32_t previous = -1;
    found.has_finite_costs &= fst->final[s].graph > -INFINITY;
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      const bool is_silent = arc->olabel == CHL_EPSILON;
      found.is_sorted &= arc->ilabel >= previous;
      found.is_deterministic &= arc->ilabel != previous;
      found.is_acceptor &= is_silent | (arc->ilabel == arc->olabel);
      found.has_finite_costs &= arc->weight.graph > -INFINITY;
      found.least_silent = CHL_MIN(found.least_silent, is_silent ? arc->ilabel : INT32_MAX);
      found.most_silent = CHL_MAX(found.most_silent, is_silent ? arc->ilabel : CHL_EPSILON);
      previous = arc->ilabel;
    }
  }
  return found;
}

chl_status chl_grammar_prepare(chl_grammar *grammar, chl_backoff_rule rule) {
  chl_fst *fst = &grammar->fst;
  if (chl_fst_is_empty(fst)) return chl_fail(CHL_INVALID, "the graph is empty");
  survey found = survey_arcs(fst);
  if (!found.has_finite_costs) CHL_TRY(chl_fst_check_costs(fst));
  if (!found.is_sorted) {
    CHL_TRY(chl_fst_sort_arcs(fst, CHL_INPUT_LABELS));
    found = survey_arcs(fst);
  }
  grammar->backoff_label = found.most_silent;
  grammar->is_exact =
      rule == CHL_BACKOFF_AUTO ? found.most_silent != CHL_EPSILON : rule == CHL_BACKOFF_EXACT;
  if (found.is_deterministic && found.is_acceptor && found.least_silent >= found.most_silent) {
    const chl_status status = chl_matcher_init(&grammar->matcher, fst, grammar->backoff_label);
    grammar->is_backoff_model = status == CHL_OK;
    if (status != CHL_INVALID) return status;
  }
  if (rule != CHL_BACKOFF_EXACT) return chl_matcher_init(&grammar->matcher, fst, CHL_NO_BACKOFF);
  return chl_fail(CHL_INVALID,
                  "exact back-off needs an acceptor that is deterministic but for one back-off arc "
                  "in each state, with no cycle of those");
}

static chl_status compose_and_determinize(chl_fst *lattice, const chl_grammar *grammar,
                                          float scale) {
  CHL_TRY(chl_lattice_prepare_compact(lattice));
  chl_fst_scale(lattice, 1.0 / scale, 1);
  CHL_TRY(chl_fst_compose_with(lattice, lattice, &grammar->matcher, INT32_MAX));
  if (chl_fst_is_empty(lattice)) {
    return chl_fail(CHL_INVALID, "the model accepts no path of the lattice");
  }
  chl_fst_project(lattice, CHL_OUTPUT_LABELS);
  CHL_TRY(chl_keep_best_paths(lattice, 1));
  chl_fst_scale(lattice, scale, 1);
  return CHL_OK;
}

chl_status chl_grammar_rescore(chl_fst *lattice, int32_t *missing_word, const chl_grammar *grammar,
                               float scale) {
  *missing_word = 0;
  if (!grammar->is_backoff_model) return compose_and_determinize(lattice, grammar, scale);
  const chl_word_scorer exact = {grammar, begin_exact, advance_exact, finish_exact, NULL};
  const chl_word_scorer best = {grammar, begin_best, advance_best, finish_best, narrow_best};
  return chl_lattice_rescore(lattice, missing_word, grammar->is_exact ? &exact : &best, scale);
}
