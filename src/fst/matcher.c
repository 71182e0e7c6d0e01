#include "fst/matcher.h"

#include "fst/sort.h"

static inline chl_match own_arcs(const chl_fst *fst, int32_t state, int32_t label) {
  const chl_arc *first = chl_arcs_begin(fst, state), *end = chl_arcs_end(fst, state);
  if (label != CHL_EPSILON) first = chl_arcs_find(fst, state, CHL_INPUT_LABELS, label);
  const chl_arc *last = first;
  while (last != end && last->ilabel == label) last++;
  return (chl_match){first, last, CHL_WEIGHT_ONE};
}

// NULL if the state has none.
static const chl_arc *backoff_arc(const chl_matcher *matcher, int32_t state) {
  if (matcher->backoff_label == CHL_NO_BACKOFF) return NULL;
  const chl_match match = own_arcs(matcher->fst, state, matcher->backoff_label);
  return match.begin != match.end ? match.begin : NULL;
}

// Walks from each state in turn, and marks what it passes with that state + 1. Meeting the mark of
// the present walk is a cycle.
static chl_status check_backoffs(const chl_matcher *matcher, int32_t *marks) {
  for (int32_t origin = 0; origin < matcher->fst->num_states; origin++) {
    for (int32_t s = origin; marks[s] == 0;) {
      marks[s] = origin + 1;
      const chl_match match = own_arcs(matcher->fst, s, matcher->backoff_label);
      if (match.begin == match.end) break;
      if (match.end - match.begin > 1) {
        return chl_fail(CHL_INVALID, "state %d has more than one back-off arc", s);
      }
      s = match.begin->next;
      if (marks[s] == origin + 1) {
        return chl_fail(CHL_INVALID, "back-off arcs form a cycle through state %d", s);
      }
    }
  }
  return CHL_OK;
}

chl_status chl_matcher_init(chl_matcher *matcher, const chl_fst *fst, int32_t backoff_label) {
  *matcher = (chl_matcher){fst, backoff_label};
  for (int32_t s = 0; s < fst->num_states; s++) {
    for (size_t i = fst->arc_begin[s] + 1; i < fst->arc_begin[s + 1]; i++) {
      if (fst->arcs[i - 1].ilabel <= fst->arcs[i].ilabel) continue;
      return chl_fail(CHL_INVALID, "the arcs of state %d are not sorted by input label", s);
    }
  }
  if (backoff_label == CHL_NO_BACKOFF) return CHL_OK;
  int32_t *marks = chl_alloc_zeroed((size_t)fst->num_states, sizeof *marks);
  if (marks == NULL) return CHL_NOMEM;
  const chl_status status = check_backoffs(matcher, marks);
  chl_free(marks);
  return status;
}

chl_match chl_matcher_find(const chl_matcher *matcher, int32_t state, int32_t label) {
  if (label == matcher->backoff_label) return (chl_match){0};
  chl_match match = own_arcs(matcher->fst, state, label);
  while (match.begin == match.end && label != CHL_EPSILON) {
    const chl_arc *arc = backoff_arc(matcher, state);
    if (arc == NULL) break;
    const chl_weight backoff = chl_costs_times(match.backoff, arc->weight);
    state = arc->next;
    match = own_arcs(matcher->fst, state, label);
    match.backoff = backoff;
  }
  return match;
}

chl_weight chl_matcher_final(const chl_matcher *matcher, int32_t state) {
  chl_weight backoff = CHL_WEIGHT_ONE;
  while (!chl_fst_is_final(matcher->fst, state)) {
    const chl_arc *arc = backoff_arc(matcher, state);
    if (arc == NULL) return CHL_WEIGHT_ZERO;
    backoff = chl_costs_times(backoff, arc->weight);
    state = arc->next;
  }
  chl_weight final = chl_costs_times(backoff, matcher->fst->final[state]);
  final.string = matcher->fst->final[state].string;
  return final;
}
