// A state of the composition packs a state of the graph of phones and a place in the transducer.
#include "hmm/transducer.h"

#include "base/sort.h"
#include "hmm/self_loops.h"

// The marker of disambiguation symbol n is this + n. Keeping their order keeps that of homophones'
// arcs, which decides between words of equal cost.
enum { CONTEXT_MARKER = INT32_MIN };
// Stands for the graph's state once its last phone has been read.
static const uint32_t ENDED = INT32_MAX;

// Inside a unit's HMM or, if `unit` is 0, between two. Its key ends after context_width - 1 phones.
typedef struct {
  int32_t unit, hmm_state;
  int32_t history[CHL_MAX_CONTEXT_WIDTH];
} place;

// The steps from a place on reading a label, or on reading nothing inside an HMM.
typedef struct {
  int32_t place, label;
} entry;

typedef struct chl_hmm_step {
  int32_t label, place;
  float cost;
} step;

static size_t key_size(const chl_hmm_transducer *h) {
  return offsetof(place, history) + (size_t)(h->tree->context_width - 1) * sizeof(int32_t);
}

static place place_of(const chl_hmm_transducer *h, int32_t id) {
  place at = {0};
  memcpy(&at, chl_intern_key(&h->places, id, NULL), key_size(h));
  return at;
}

static chl_status name_place(int32_t *id, chl_hmm_transducer *h, const place *at) {
  CHL_TRY(chl_intern_add(id, &h->places, at, key_size(h)));
  return (size_t)*id < h->is_inside.size ? CHL_OK : chl_vec_push(&h->is_inside, at->unit != 0);
}

static chl_status add_step(chl_hmm_transducer *h, int32_t label, float cost, const place *to) {
  int32_t id;
  CHL_TRY(name_place(&id, h, to));
  return chl_vec_push(&h->steps, (step){label, id, cost});
}

static chl_status add_transitions(chl_hmm_transducer *h, const place *at) {
  const chl_transition_model *model = h->model;
  const chl_unit *unit = chl_intern_key(&h->units, at->unit - 1, NULL);
  const chl_hmm *hmm = &model->topology.hmms.data[unit->hmm];
  const chl_hmm_state *state = &chl_hmm_states(&model->topology, hmm)[at->hmm_state];
  const int32_t tuple = unit->tuples[at->hmm_state];
  for (int32_t i = 0; i < state->num_arcs; i++) {
    const chl_hmm_arc arc = chl_hmm_arcs(&model->topology, state)[i];
    if (arc.next == at->hmm_state) continue;
    const int32_t id = tuple < 0 ? CHL_EPSILON : model->tuples.data[tuple].first_id + i;
    const float cost = tuple < 0 ? -logf(arc.probability)
                                 : -chl_transition_of(model, id)->log_prob -
                                       chl_cost_of_leaving(model, chl_self_loop_of(model, id));
    place to = *at;
    to.hmm_state = arc.next;
    if (arc.next == hmm->num_states - 1) to.unit = to.hmm_state = 0;
    CHL_TRY(add_step(h, id, h->transition_scale * cost, &to));
  }
  return CHL_OK;
}

static chl_status add_steps(chl_hmm_transducer *h, entry from) {
  place at = place_of(h, from.place);
  if (at.unit != 0) return add_transitions(h, &at);
  if (from.label == CHL_EPSILON) return add_step(h, CHL_EPSILON, 0, &at);
  if (chl_sorted_ints_contain(h->disambiguation.data, h->disambiguation.size, from.label)) {
    return add_step(h, CONTEXT_MARKER + from.label, 0, &at);
  }
  const chl_unit_finder finder = {h->tree, h->model, &h->units, &h->unit};
  CHL_TRY(chl_context_read(&at.unit, at.history, &finder, from.label));
  return at.unit != 0 ? add_transitions(h, &at) : add_step(h, CONTEXT_MARKER, 0, &at);
}

// Adds an arc for each of the entry's steps, with the output and cost of an arc of the graph.
static chl_status add_arcs(chl_lazy_arcs *arcs, chl_hmm_transducer *h, entry from, int32_t olabel,
                           float cost, uint32_t next) {
  int32_t id;
  CHL_TRY(chl_intern_add(&id, &h->entries, &from, sizeof from));
  if ((size_t)id == h->step_ends.size) {
    CHL_TRY(add_steps(h, from));
    CHL_TRY(chl_vec_push(&h->step_ends, h->steps.size));
  }
  for (size_t i = id == 0 ? 0 : h->step_ends.data[id - 1]; i < h->step_ends.data[id]; i++) {
    const step s = h->steps.data[i];
    const uint64_t target = (uint64_t)next << 32 | (uint32_t)s.place;
    CHL_TRY(chl_vec_push(arcs, (chl_lazy_arc){target, s.label, olabel, cost + s.cost}));
  }
  return CHL_OK;
}

static chl_status expand(chl_lazy_arcs *arcs, float *final, void *context, uint64_t state) {
  chl_hmm_transducer *h = context;
  const uint32_t s = (uint32_t)(state >> 32);
  const int32_t at = (int32_t)(uint32_t)state;
  *final = INFINITY;
  if (h->is_inside.data[at]) return add_arcs(arcs, h, (entry){at, CHL_EPSILON}, CHL_EPSILON, 0, s);
  const float ending = s == ENDED ? 0 : h->phones->final[s].graph;
  if (ending < INFINITY) {
    const place here = place_of(h, at);
    if (chl_context_has_ended(h->tree, here.history)) {
      *final = ending;
    } else {
      CHL_TRY(add_arcs(arcs, h, (entry){at, CHL_BEYOND_END}, CHL_EPSILON, ending, ENDED));
    }
  }
  if (s == ENDED) return CHL_OK;
  const chl_arc *end = chl_arcs_end(h->phones, (int32_t)s);
  for (const chl_arc *arc = chl_arcs_begin(h->phones, (int32_t)s); arc != end; arc++) {
    CHL_TRY(add_arcs(arcs, h, (entry){at, arc->ilabel}, arc->olabel, arc->weight.graph,
                     (uint32_t)arc->next));
  }
  return CHL_OK;
}

chl_status chl_hmm_compose(chl_lazy_fst *out, chl_hmm_transducer *transducer,
                           const chl_fst *phones) {
  transducer->phones = phones;
  int32_t start;
  CHL_TRY(name_place(&start, transducer, &(place){0}));
  *out = (chl_lazy_fst){(uint64_t)phones->start << 32 | (uint32_t)start, transducer, expand};
  return CHL_OK;
}

void chl_hmm_transducer_clear(chl_hmm_transducer *transducer) {
  chl_intern_clear(&transducer->units);
  chl_intern_clear(&transducer->places);
  chl_intern_clear(&transducer->entries);
  chl_vec_clear(&transducer->unit);
  chl_vec_clear(&transducer->is_inside);
  chl_vec_clear(&transducer->steps);
  chl_vec_clear(&transducer->step_ends);
  *transducer = (chl_hmm_transducer){0};
}
