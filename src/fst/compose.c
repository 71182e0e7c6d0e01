// Between two matched labels, the operands' epsilon arcs could be taken in any order, and each
// order would be a path. The sequence filter (Allauzen, Riley and Schalkwyk, 2010) allows one:
// those of the first operand, then those of the second.
#include "fst/compose.h"

#include "fst/connect.h"
#include "fst/explorer.h"
#include "prof/range.h"

typedef struct {
  int32_t first, second;
  int32_t first_waits;  // The second has moved alone, so the first may not.
} state_pair;

typedef struct {
  const chl_fst *first;
  const chl_matcher *second;
  chl_explorer pairs;
} composer;

// The result's strings begin as a copy of the first operand's, so those keep their ids.
static chl_status multiply(chl_weight *out, composer *c, chl_weight a, chl_weight b) {
  *out = chl_costs_times(a, b);
  if (c->first->kind == CHL_FST_TROPICAL) *out = chl_tropical(out->graph + out->acoustic);
  if (c->first->kind != CHL_FST_COMPACT_LATTICE) return CHL_OK;
  out->string = a.string;
  if (b.string == 0) return CHL_OK;
  chl_strings *strings = &c->pairs.builder.strings;
  const chl_span head = chl_strings_get(&c->first->strings, a.string);
  const chl_span tail = chl_strings_get(&c->second->fst->strings, b.string);
  CHL_TRY(chl_vec_append(&strings->symbols, head.data, head.size));
  CHL_TRY(chl_vec_append(&strings->symbols, tail.data, tail.size));
  return chl_strings_close(&out->string, strings);
}

static chl_status add_joint_arc(composer *c, int32_t source, const chl_arc *a, const chl_arc *b,
                                bool first_waits) {
  const state_pair target = {a->next, b->next, first_waits};
  chl_arc arc = {.ilabel = a->ilabel, .olabel = b->olabel};
  CHL_TRY(multiply(&arc.weight, c, a->weight, b->weight));
  CHL_TRY(chl_explorer_name(&arc.next, &c->pairs, &target, sizeof target));
  chl_builder_add_arc(&c->pairs.builder, source, arc);
  return c->pairs.builder.status;
}

static chl_status add_matches(composer *c, int32_t source, const chl_arc *a, int32_t second_state,
                              bool first_waits) {
  const chl_match match = chl_matcher_find(c->second, second_state, a->olabel);
  for (const chl_arc *found = match.begin; found != match.end; found++) {
    chl_arc b = *found;
    b.weight.graph += match.backoff.graph;
    b.weight.acoustic += match.backoff.acoustic;
    CHL_TRY(add_joint_arc(c, source, a, &b, first_waits));
  }
  return CHL_OK;
}

static chl_status set_final(composer *c, int32_t state, state_pair at) {
  chl_weight final = chl_matcher_final(c->second, at.second);
  if (chl_weight_is_zero(final)) return CHL_OK;
  CHL_TRY(multiply(&final, c, c->first->final[at.first], final));
  chl_builder_set_final(&c->pairs.builder, state, final);
  return CHL_OK;
}

static chl_status expand(composer *c, int32_t state) {
  state_pair at;
  chl_explorer_key(&at, sizeof at, &c->pairs, state);
  const bool is_final = chl_fst_is_final(c->first, at.first);
  if (is_final) CHL_TRY(set_final(c, state, at));
  const chl_arc first_stays = {CHL_EPSILON, CHL_EPSILON, at.first, CHL_WEIGHT_ONE};
  const chl_arc second_stays = {CHL_EPSILON, CHL_EPSILON, at.second, CHL_WEIGHT_ONE};
  bool has_epsilons = false, has_labels = false;
  const chl_arc *end = chl_arcs_end(c->first, at.first);
  for (const chl_arc *a = chl_arcs_begin(c->first, at.first); a != end; a++) {
    if (a->olabel != CHL_EPSILON) {
      has_labels = true;
      CHL_TRY(add_matches(c, state, a, at.second, false));
    } else {
      has_epsilons = true;
      if (!at.first_waits) CHL_TRY(add_joint_arc(c, state, a, &second_stays, false));
    }
  }
  // If the first can only go on by epsilons, making it wait would lead to a dead end.
  if (!has_labels && !is_final) return CHL_OK;
  return add_matches(c, state, &first_stays, at.second, has_epsilons);
}

static chl_status explore(composer *c) {
  if (chl_fst_is_empty(c->first) || chl_fst_is_empty(c->second->fst)) return CHL_OK;
  CHL_TRY(chl_strings_copy(&c->pairs.builder.strings, &c->first->strings));
  const state_pair start = {c->first->start, c->second->fst->start, false};
  int32_t state;
  CHL_TRY(chl_explorer_name(&state, &c->pairs, &start, sizeof start));
  for (; state < chl_explorer_count(&c->pairs); state++) CHL_TRY(expand(c, state));
  return CHL_OK;
}

chl_status chl_fst_compose_with(chl_fst *out, const chl_fst *first, const chl_matcher *second,
                                int32_t max_states) {
  CHL_BLOCK_RANGE("compose");
  composer c = {first, second, {.max_states = max_states, .builder.kind = first->kind}};
  const chl_status status = chl_context(explore(&c), "composition");
  CHL_TRY(chl_explorer_finish(out, &c.pairs, status));
  return chl_fst_connect(out);
}

chl_status chl_fst_compose(chl_fst *out, const chl_fst *first, const chl_fst *second,
                           int32_t max_states) {
  chl_matcher matcher;
  CHL_TRY(chl_context(chl_matcher_init(&matcher, second, CHL_NO_BACKOFF),
                      "composition: the second graph"));
  return chl_fst_compose_with(out, first, &matcher, max_states);
}
