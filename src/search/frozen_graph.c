#include "search/frozen_graph.h"

#include "base/macros.h"

enum { UNSEEN = -1, ON_PATH = -2 };

static chl_status find_column(int32_t *out, const chl_transition_model *model, int32_t label) {
  if (model == NULL) {
    *out = label - 1;
    return label > 0 ? CHL_OK : chl_fail(CHL_INVALID, "an input label is negative");
  }
  if (label < 0 || (size_t)label >= model->transitions.size) {
    return chl_check_transition_ids(model, &label, 1);
  }
  *out = chl_transition_of(model, label)->pdf;
  return CHL_OK;
}

// Appends the state's arcs of one kind. There is room.
static chl_status add_arcs(chl_frozen_graph *out, const chl_fst *graph, int32_t state,
                           const chl_transition_model *model, bool epsilons) {
  const chl_arc *end = chl_arcs_end(graph, state);
  for (const chl_arc *arc = chl_arcs_begin(graph, state); arc < end; arc++) {
    if ((arc->ilabel == CHL_EPSILON) != epsilons || chl_weight_is_zero(arc->weight)) continue;
    int32_t column = 0;
    if (!epsilons) CHL_TRY(find_column(&column, model, arc->ilabel));
    if (arc->olabel < 0) return chl_fail(CHL_INVALID, "an output label is negative");
    out->num_columns = CHL_MAX(out->num_columns, column + 1);
    out->arcs.data[out->arcs.size++] =
        (chl_frozen_arc){arc->next, arc->weight.graph + arc->weight.acoustic, column};
    out->labels.data[out->labels.size++] = (chl_arc_labels){arc->ilabel, arc->olabel};
  }
  return CHL_OK;
}

// A depth-first search over epsilon arcs. `path` holds each state with its next arc.
static chl_status measure_from(chl_frozen_graph *graph, chl_ints *path, int32_t root) {
  chl_frozen_state *states = graph->states.data;
  const chl_frozen_arc *arcs = graph->arcs.data;
  int32_t state = root, arc = states[root].first_epsilon;
  for (states[root].height = ON_PATH;;) {
    const int32_t end = states[state + 1].first_arc;
    while (arc < end && states[arcs[arc].next].height >= 0) arc++;
    if (arc < end) {
      CHL_TRY(chl_vec_append(path, ((int32_t[]){state, arc}), 2));
      state = arcs[arc].next;
      if (states[state].height == ON_PATH) {
        return chl_fail(CHL_INVALID, "state %d lies on a cycle of arcs that take no frame", state);
      }
      states[state].height = ON_PATH;
      arc = states[state].first_epsilon;
      continue;
    }
    int32_t height = 0;
    for (arc = states[state].first_epsilon; arc < end; arc++) {
      height = CHL_MAX(height, states[arcs[arc].next].height + 1);
    }
    states[state].height = height;
    graph->max_height = CHL_MAX(graph->max_height, height);
    if (path->size == 0) return CHL_OK;
    arc = path->data[--path->size];
    state = path->data[--path->size];
  }
}

static chl_status measure_heights(chl_frozen_graph *graph) {
  chl_ints path = {0};
  chl_status status = CHL_OK;
  for (size_t s = 0; status == CHL_OK && s + 1 < graph->states.size; s++) {
    if (graph->states.data[s].height == UNSEEN) status = measure_from(graph, &path, (int32_t)s);
  }
  chl_vec_clear(&path);
  return status;
}

chl_status chl_freeze_graph(chl_frozen_graph *out, const chl_fst *graph,
                            const chl_transition_model *model) {
  chl_frozen_graph_clear(out);
  if (chl_fst_is_empty(graph)) return chl_fail(CHL_INVALID, "the graph is empty");
  const size_t num_arcs = chl_fst_num_arcs(graph);
  if (num_arcs >= INT32_MAX) return chl_fail(CHL_LIMIT, "the graph has over 2^31 arcs");
  CHL_TRY(chl_fst_check_costs(graph));
  CHL_TRY(chl_vec_resize(&out->states, (size_t)graph->num_states + 1));
  CHL_TRY(chl_vec_reserve(&out->arcs, num_arcs + 1));
  CHL_TRY(chl_vec_reserve(&out->labels, num_arcs + 1));
  out->start = graph->start;
  out->num_columns = model != NULL ? model->num_pdfs : 0;
  for (int32_t s = 0; s < graph->num_states; s++) {
    chl_frozen_state *state = &out->states.data[s];
    state->first_arc = (int32_t)out->arcs.size;
    CHL_TRY(chl_context(add_arcs(out, graph, s, model, false), "state %d", s));
    state->first_epsilon = (int32_t)out->arcs.size;
    CHL_TRY(chl_context(add_arcs(out, graph, s, model, true), "state %d", s));
    state->height = (size_t)state->first_epsilon < out->arcs.size ? UNSEEN : 0;
    state->final_cost = graph->final[s].graph + graph->final[s].acoustic;
  }
  out->states.data[graph->num_states] = (chl_frozen_state){.first_arc = (int32_t)out->arcs.size};
  return measure_heights(out);
}

void chl_frozen_graph_clear(chl_frozen_graph *graph) {
  chl_vec_clear(&graph->states);
  chl_vec_clear(&graph->arcs);
  chl_vec_clear(&graph->labels);
  *graph = (chl_frozen_graph){0};
}
