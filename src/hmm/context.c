#include "hmm/context.h"

#include "base/macros.h"
#include "fst/explorer.h"

// Stands for the state from which CHL_BEYOND_END is read.
enum { ENDED = -1 };

// A state of the result. Its key ends after context_width - 1 phones, the latest last.
typedef struct {
  int32_t state;
  int32_t phones[CHL_MAX_CONTEXT_WIDTH];
} split_state;

typedef struct {
  const chl_fst *fst;
  chl_unit_finder finder;
  size_t key_size;
  chl_explorer histories;
} resolver;

static chl_status find_tuple(int32_t *index, const chl_unit_finder *finder, const int32_t *window,
                             int32_t hmm_state, const chl_hmm_state *classes) {
  const int32_t phone = window[finder->tree->central_position];
  const int32_t forward = chl_tree_find_pdf(finder->tree, window, classes->forward_class);
  const int32_t self_loop = chl_tree_find_pdf(finder->tree, window, classes->self_loop_class);
  if (forward == CHL_NO_PDF || self_loop == CHL_NO_PDF) {
    return chl_fail(CHL_FORMAT, "the tree%s lacks phone %d, or one of its contexts",
                    finder->tree->origin.text, phone);
  }
  const chl_tuple *tuple = chl_find_tuple(finder->model, phone, hmm_state, forward, self_loop);
  if (tuple == NULL) {
    return chl_fail(
        CHL_FORMAT,
        "the tree%s and the model%s do not belong together: the tree gives phone %d the "
        "pdfs %d and %d, which the model never does",
        finder->tree->origin.text, finder->model->origin.text, phone, forward, self_loop);
  }
  *index = (int32_t)(tuple - finder->model->tuples.data);
  return CHL_OK;
}

static chl_status label_of_window(int32_t *label, const chl_unit_finder *finder,
                                  const int32_t *window) {
  *label = CHL_EPSILON;
  const int32_t phone = window[finder->tree->central_position];
  if (phone == 0) return CHL_OK;
  const chl_topology *topology = &finder->model->topology;
  const chl_hmm *hmm = chl_topology_find(topology, phone);
  const chl_hmm_state *states = chl_hmm_states(topology, hmm);
  CHL_TRY(chl_vec_resize(finder->scratch, (size_t)hmm->num_states + 1));
  chl_unit *unit = (chl_unit *)finder->scratch->data;
  unit->hmm = (int32_t)(hmm - topology->hmms.data);
  for (int32_t s = 0; s < hmm->num_states; s++) {
    unit->tuples[s] = -1;
    if (states[s].forward_class == CHL_NO_PDF_CLASS) continue;
    CHL_TRY(find_tuple(&unit->tuples[s], finder, window, s, &states[s]));
  }
  CHL_TRY(chl_intern_add(label, finder->units, unit, finder->scratch->size * sizeof(int32_t)));
  ++*label;
  return CHL_OK;
}

static chl_status check_phone(const chl_unit_finder *finder, int32_t phone) {
  if (chl_topology_find(&finder->model->topology, phone) != NULL) return CHL_OK;
  return chl_fail(CHL_FORMAT, "the tree%s and the model%s lack phone %d", finder->tree->origin.text,
                  finder->model->origin.text, phone);
}

chl_status chl_context_read(int32_t *label, int32_t *history, const chl_unit_finder *finder,
                            int32_t phone) {
  if (phone != CHL_BEYOND_END) CHL_TRY(check_phone(finder, phone));
  const int32_t width = finder->tree->context_width;
  int32_t window[CHL_MAX_CONTEXT_WIDTH] = {0};
  history[width - 1] = phone;
  for (int32_t i = 0; i < width; i++) window[i] = history[i] == CHL_BEYOND_END ? 0 : history[i];
  for (int32_t i = 1; i < width; i++) history[i - 1] = history[i];
  return label_of_window(label, finder, window);
}

// Adds the arc that reads `phone`, which may be an epsilon or CHL_BEYOND_END.
static chl_status read_phone(resolver *r, int32_t source, split_state at, int32_t phone, float cost,
                             int32_t next) {
  int32_t label = CHL_EPSILON;
  if (phone != CHL_EPSILON) CHL_TRY(chl_context_read(&label, at.phones, &r->finder, phone));
  at.state = next;
  return chl_explorer_add_arc(&r->histories, source, label, cost, &at, r->key_size);
}

static chl_status expand(resolver *r, int32_t source) {
  split_state at = {0};
  chl_explorer_key(&at, r->key_size, &r->histories, source);
  const float final = at.state == ENDED ? 0 : r->fst->final[at.state].graph;
  if (final < INFINITY) {
    if (chl_context_has_ended(r->finder.tree, at.phones)) {
      chl_builder_set_final(&r->histories.builder, source, chl_tropical(final));
    } else {
      CHL_TRY(read_phone(r, source, at, CHL_BEYOND_END, final, ENDED));
    }
  }
  if (at.state == ENDED) return CHL_OK;
  const chl_arc *end = chl_arcs_end(r->fst, at.state);
  for (const chl_arc *arc = chl_arcs_begin(r->fst, at.state); arc != end; arc++) {
    if (chl_weight_is_zero(arc->weight)) continue;
    CHL_TRY(read_phone(r, source, at, arc->ilabel, arc->weight.graph, arc->next));
  }
  return CHL_OK;
}

static chl_status explore(resolver *r) {
  for (size_t i = 0; i < chl_fst_num_arcs(r->fst); i++) {
    const int32_t phone = r->fst->arcs[i].ilabel;
    if (phone != CHL_EPSILON) CHL_TRY(check_phone(&r->finder, phone));
  }
  const split_state start = {.state = r->fst->start};
  int32_t state;
  CHL_TRY(chl_explorer_name(&state, &r->histories, &start, r->key_size));
  for (; state < chl_explorer_count(&r->histories); state++) CHL_TRY(expand(r, state));
  return CHL_OK;
}

chl_status chl_resolve_contexts(chl_fst *fst, chl_intern *units, const chl_tree *tree,
                                const chl_transition_model *model, int32_t max_states) {
  if (chl_fst_is_empty(fst)) return CHL_OK;
  chl_ints scratch = {0};
  resolver r = {.fst = fst,
                .finder = {tree, model, units, &scratch},
                .key_size = (size_t)tree->context_width * sizeof(int32_t),
                .histories.max_states = max_states};
  const chl_status status = explore(&r);
  if (status == CHL_LIMIT || status == CHL_NOMEM) {
    chl_prefix_error("splitting states for the tree's context width of %d", tree->context_width);
  }
  chl_vec_clear(&scratch);
  return chl_explorer_finish(fst, &r.histories, status);
}
