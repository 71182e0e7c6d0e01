#include "hmm/expand.h"

#include "fst/add_parallel.h"
#include "fst/epsilon.h"
#include "fst/explorer.h"
#include "hmm/context.h"
#include "hmm/self_loops.h"

// A place inside a unit's HMM on the way to `state`, or, if `unit` is 0, `state` itself.
typedef struct {
  int32_t state, unit, hmm_state;
} place;

typedef struct {
  const chl_fst *fst;
  const chl_transition_model *model;
  chl_transition_costs costs;
  chl_intern units;
  chl_explorer places;
} expander;

// Adds the arcs that leave an HMM state, other than its self-loop.
static chl_status add_transitions(expander *e, int32_t source, place at, float cost) {
  const chl_topology *topology = &e->model->topology;
  const chl_unit *unit = chl_intern_key(&e->units, at.unit - 1, NULL);
  const chl_hmm *hmm = &topology->hmms.data[unit->hmm];
  const chl_hmm_state *state = &chl_hmm_states(topology, hmm)[at.hmm_state];
  const int32_t tuple = unit->tuples[at.hmm_state];
  for (int32_t i = 0; i < state->num_arcs; i++) {
    const chl_hmm_arc arc = chl_hmm_arcs(topology, state)[i];
    if (arc.next == at.hmm_state) continue;
    const int32_t id = tuple < 0 ? CHL_EPSILON : e->model->tuples.data[tuple].first_id + i;
    float total = cost;
    if (e->costs == CHL_WEIGHTED_TRANSITIONS) {
      total -= tuple < 0 ? logf(arc.probability) : chl_transition_of(e->model, id)->log_prob;
    }
    const bool ends = arc.next == hmm->num_states - 1;
    const place next = {at.state, ends ? 0 : at.unit, ends ? 0 : arc.next};
    CHL_TRY(chl_explorer_add_arc(&e->places, source, id, total, &next, sizeof next));
  }
  return CHL_OK;
}

static chl_status enter_units(expander *e, int32_t source, int32_t state) {
  chl_builder_set_final(&e->places.builder, source, e->fst->final[state]);
  for (const chl_arc *arc = chl_arcs_begin(e->fst, state); arc != chl_arcs_end(e->fst, state);
       arc++) {
    const place next = {arc->next, arc->ilabel, 0};
    const float cost = arc->weight.graph;
    CHL_TRY(arc->ilabel == CHL_EPSILON
                ? chl_explorer_add_arc(&e->places, source, CHL_EPSILON, cost, &next, sizeof next)
                : add_transitions(e, source, next, cost));
  }
  return CHL_OK;
}

static chl_status explore_units(expander *e) {
  place at = {.state = e->fst->start};
  int32_t source;
  CHL_TRY(chl_explorer_name(&source, &e->places, &at, sizeof at));
  for (; source < chl_explorer_count(&e->places); source++) {
    chl_explorer_key(&at, sizeof at, &e->places, source);
    CHL_TRY(at.unit == 0 ? enter_units(e, source, at.state) : add_transitions(e, source, at, 0));
  }
  return CHL_OK;
}

chl_status chl_expand_phones(chl_fst *fst, const chl_tree *tree, const chl_transition_model *model,
                             chl_transition_costs costs, int32_t max_states) {
  if (chl_fst_is_empty(fst)) return CHL_OK;
  expander e = {.fst = fst, .model = model, .costs = costs, .places.max_states = max_states};
  chl_status status = chl_resolve_contexts(fst, &e.units, tree, model, max_states);
  if (status == CHL_OK) status = explore_units(&e);
  chl_intern_clear(&e.units);
  CHL_TRY(chl_explorer_finish(fst, &e.places, status));
  if (chl_fst_has_epsilons(fst)) {
    // Weighted alternatives are probabilities. Free ones only say what is allowed.
    CHL_TRY(costs == CHL_WEIGHTED_TRANSITIONS ? chl_fst_remove_epsilons_adding(fst)
                                              : chl_fst_remove_epsilons(fst));
  }
  return chl_add_self_loops(fst, model, costs, max_states);
}

// A state, and the self-loop that the arc into it allows, or epsilon.
typedef struct {
  int32_t state, loop;
} looped_state;

// Names the start, then the destination of each arc: `targets` gets their numbers.
static chl_status split_states(int32_t *targets, chl_explorer *split, const chl_fst *fst,
                               const chl_transition_model *model) {
  looped_state key = {fst->start, CHL_EPSILON};
  int32_t start;
  CHL_TRY(chl_explorer_name(&start, split, &key, sizeof key));
  for (size_t i = 0; i < chl_fst_num_arcs(fst); i++) {
    key = (looped_state){fst->arcs[i].next, chl_self_loop_of(model, fst->arcs[i].ilabel)};
    CHL_TRY(chl_explorer_name(&targets[i], split, &key, sizeof key));
  }
  return CHL_OK;
}

static chl_status add_loops(chl_explorer *split, int32_t *targets, const chl_fst *fst,
                            const chl_transition_model *model, chl_transition_costs costs) {
  CHL_TRY(split_states(targets, split, fst, model));
  for (int32_t s = 0; s < chl_explorer_count(split); s++) {
    looped_state at;
    chl_explorer_key(&at, sizeof at, split, s);
    chl_builder_set_final(&split->builder, s, fst->final[at.state]);
    for (size_t i = fst->arc_begin[at.state]; i < fst->arc_begin[at.state + 1]; i++) {
      chl_arc arc = fst->arcs[i];
      arc.next = targets[i];
      chl_builder_add_arc(&split->builder, s, arc);
    }
    if (at.loop == CHL_EPSILON) continue;
    const float cost =
        costs == CHL_WEIGHTED_TRANSITIONS ? -chl_transition_of(model, at.loop)->log_prob : 0;
    chl_builder_add_arc(&split->builder, s, (chl_arc){at.loop, at.loop, s, chl_tropical(cost)});
  }
  return split->builder.status;
}

chl_status chl_add_self_loops(chl_fst *fst, const chl_transition_model *model,
                              chl_transition_costs costs, int32_t max_states) {
  if (chl_fst_is_empty(fst)) return CHL_OK;
  int32_t *targets = chl_alloc(chl_fst_num_arcs(fst), sizeof *targets);
  if (targets == NULL) return CHL_NOMEM;
  chl_explorer split = {.max_states = max_states};
  const chl_status status = add_loops(&split, targets, fst, model, costs);
  chl_free(targets);
  return chl_explorer_finish(fst, &split, status);
}

chl_status chl_check_transition_labels(const chl_fst *fst, const chl_transition_model *model) {
  for (size_t i = 0; i < chl_fst_num_arcs(fst); i++) {
    const int32_t *label = &fst->arcs[i].ilabel;
    if (*label != CHL_EPSILON) CHL_TRY(chl_check_transition_ids(model, label, 1));
  }
  return CHL_OK;
}

void chl_relabel_to_pdfs(chl_fst *fst, const chl_transition_model *model) {
  for (size_t i = 0; i < chl_fst_num_arcs(fst); i++) {
    chl_arc *arc = &fst->arcs[i];
    if (arc->ilabel != CHL_EPSILON) arc->ilabel = chl_transition_of(model, arc->ilabel)->pdf + 1;
    arc->olabel = arc->ilabel;
  }
}
