#include "loss/den_graph.h"

#include "chain/initial_probs.h"
#include "prof/ledger.h"

// A larger probability, times exp(30) twice, could overflow a float.
static const float lowest_cost = -20;

// A smaller probability would round to zero as a float, and an exact graph must lose no path.
static const float highest_exact_cost = 80;

static chl_status convert_cost(float *prob, float cost, const chl_den_graph *graph) {
  if (!(cost >= lowest_cost)) {
    return chl_fail(CHL_INVALID, "cost %g is not a number from %g up", cost, lowest_cost);
  }
  if (graph->exact && cost > highest_exact_cost && cost != INFINITY) {
    return chl_fail(CHL_INVALID, "cost %g is over %g, the most that an exact denominator may have",
                    cost, highest_exact_cost);
  }
  *prob = (float)exp(-(double)cost);
  return CHL_OK;
}

static chl_status convert_arc(chl_den_arc *out, const chl_arc *arc, const chl_den_graph *graph) {
  if (arc->ilabel < 1 || arc->ilabel > graph->num_pdfs) {
    return chl_fail(CHL_INVALID, "label %d is outside 1 to %d, the output dimension%s", arc->ilabel,
                    graph->num_pdfs,
                    arc->ilabel == CHL_EPSILON ? " (is this normalization.fst?)" : "");
  }
  *out = (chl_den_arc){.next = arc->next, .pdf = arc->ilabel - 1};
  return convert_cost(&out->prob, arc->weight.graph, graph);
}

static chl_status set_chunk_ends(chl_den_graph *out, const chl_fst *fst) {
  for (int32_t state = 0; state < fst->num_states; state++) out->final[state] = 1;
  return chl_initial_probs(out->initial, fst);
}

static chl_status set_exact_ends(chl_den_graph *out, const chl_fst *fst) {
  bool can_end = false;
  for (int32_t state = 0; state < fst->num_states; state++) {
    out->initial[state] = state == fst->start ? 1 : 0;
    CHL_TRY(chl_context(convert_cost(&out->final[state], fst->final[state].graph, out),
                        "final state %d of the denominator graph", state));
    can_end |= out->final[state] > 0;
  }
  return can_end ? CHL_OK : chl_fail(CHL_INVALID, "an exact denominator needs a final state");
}

static chl_status convert(chl_den_graph *out, const chl_fst *fst) {
  if (chl_fst_is_empty(fst) || chl_fst_num_arcs(fst) == 0) {
    return chl_fail(CHL_INVALID, "the denominator graph is empty");
  }
  const size_t num_states = (size_t)fst->num_states;
  out->arc_begin = chl_ledger_alloc("graph:states", num_states + 1, sizeof(size_t));
  out->arcs = chl_ledger_alloc("graph:arcs", chl_fst_num_arcs(fst), sizeof(chl_den_arc));
  out->initial = chl_ledger_alloc("graph:initial", num_states, sizeof(float));
  out->final = chl_ledger_alloc("graph:final", num_states, sizeof(float));
  if (out->arc_begin == NULL || out->arcs == NULL || out->initial == NULL || out->final == NULL) {
    return CHL_NOMEM;
  }
  memcpy(out->arc_begin, fst->arc_begin, (num_states + 1) * sizeof(size_t));
  for (int32_t state = 0; state < fst->num_states; state++) {
    for (size_t a = fst->arc_begin[state]; a < fst->arc_begin[state + 1]; a++) {
      CHL_TRY(chl_context(convert_arc(&out->arcs[a], &fst->arcs[a], out),
                          "an arc from state %d of the denominator graph", state));
    }
  }
  return out->exact ? set_exact_ends(out, fst) : set_chunk_ends(out, fst);
}

chl_status chl_den_graph_init(chl_den_graph *out, const chl_fst *fst, int32_t num_pdfs,
                              bool exact) {
  *out = (chl_den_graph){.num_states = fst->num_states, .num_pdfs = num_pdfs, .exact = exact};
  const chl_status status = convert(out, fst);
  if (status != CHL_OK) chl_den_graph_clear(out);
  return status;
}

void chl_den_graph_clear(chl_den_graph *graph) {
  chl_ledger_free(graph->arc_begin);
  chl_ledger_free(graph->arcs);
  chl_ledger_free(graph->initial);
  chl_ledger_free(graph->final);
  *graph = (chl_den_graph){0};
}
