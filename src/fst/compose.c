#include "fst/compose.h"

#include "fst/connect.h"
#include "fst/explorer.h"
#include "fst/sort.h"
#include "prof/range.h"

typedef struct {
  int32_t first, second;
} state_pair;

static chl_status add_joint_arc(chl_explorer *pairs, int32_t source, const chl_arc *a,
                                const chl_arc *b) {
  const state_pair target = {a->next, b->next};
  chl_arc arc = {a->ilabel, b->olabel, 0, chl_costs_times(a->weight, b->weight)};
  CHL_TRY(chl_explorer_name(&arc.next, pairs, &target, sizeof target));
  chl_builder_add_arc(&pairs->builder, source, arc);
  return pairs->builder.status;
}

static chl_status expand(chl_explorer *pairs, int32_t state, const chl_fst *first,
                         const chl_fst *second) {
  state_pair at;
  chl_explorer_key(&at, sizeof at, pairs, state);
  if (chl_fst_is_final(first, at.first) && chl_fst_is_final(second, at.second)) {
    chl_builder_set_final(&pairs->builder, state,
                          chl_costs_times(first->final[at.first], second->final[at.second]));
  }
  const chl_arc stay = {CHL_EPSILON, CHL_EPSILON, at.second, CHL_WEIGHT_ONE};
  const chl_arc *end = chl_arcs_end(second, at.second);
  for (const chl_arc *a = chl_arcs_begin(first, at.first); a != chl_arcs_end(first, at.first);
       a++) {
    if (a->olabel == CHL_EPSILON) {
      CHL_TRY(add_joint_arc(pairs, state, a, &stay));
      continue;
    }
    for (const chl_arc *b = chl_arcs_find(second, at.second, CHL_INPUT_LABELS, a->olabel);
         b != end && b->ilabel == a->olabel; b++) {
      CHL_TRY(add_joint_arc(pairs, state, a, b));
    }
  }
  return CHL_OK;
}

static chl_status explore(chl_explorer *pairs, const chl_fst *first, const chl_fst *second) {
  if (chl_fst_is_empty(first) || chl_fst_is_empty(second)) return CHL_OK;
  const state_pair start = {first->start, second->start};
  int32_t state;
  CHL_TRY(chl_explorer_name(&state, pairs, &start, sizeof start));
  for (; state < chl_explorer_count(pairs); state++) CHL_TRY(expand(pairs, state, first, second));
  return CHL_OK;
}

chl_status chl_fst_compose(chl_fst *out, const chl_fst *first, const chl_fst *second,
                           int32_t max_states) {
  CHL_BLOCK_RANGE("compose");
  chl_explorer pairs = {.max_states = max_states, .builder.kind = first->kind};
  const chl_status status = chl_context(explore(&pairs, first, second), "composition");
  CHL_TRY(chl_explorer_finish(out, &pairs, status));
  return chl_fst_connect(out);
}
