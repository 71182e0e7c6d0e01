#include "loss/den_graph.h"

#include "chain/initial_probs.h"
#include "prof/ledger.h"

// A larger probability, times exp(30) twice, could overflow a float.
static const float lowest_cost = -20;

static chl_status convert_arc(chl_den_arc *out, const chl_arc *arc, int32_t num_pdfs) {
  if (arc->ilabel < 1 || arc->ilabel > num_pdfs) {
    return chl_fail(CHL_INVALID, "label %d is outside 1 to %d, the output dimension%s", arc->ilabel,
                    num_pdfs, arc->ilabel == CHL_EPSILON ? " (is this normalization.fst?)" : "");
  }
  if (!(arc->weight.graph >= lowest_cost)) {
    return chl_fail(CHL_INVALID, "cost %g is not a number from %g up", arc->weight.graph,
                    lowest_cost);
  }
  *out = (chl_den_arc){arc->next, arc->ilabel - 1, (float)exp(-(double)arc->weight.graph)};
  return CHL_OK;
}

static chl_status convert(chl_den_graph *out, const chl_fst *fst) {
  if (chl_fst_is_empty(fst) || chl_fst_num_arcs(fst) == 0) {
    return chl_fail(CHL_INVALID, "the denominator graph is empty");
  }
  const size_t num_states = (size_t)fst->num_states;
  out->arc_begin = chl_ledger_alloc("graph:states", num_states + 1, sizeof(size_t));
  out->arcs = chl_ledger_alloc("graph:arcs", chl_fst_num_arcs(fst), sizeof(chl_den_arc));
  out->initial = chl_ledger_alloc("graph:initial", num_states, sizeof(float));
  if (out->arc_begin == NULL || out->arcs == NULL || out->initial == NULL) return CHL_NOMEM;
  memcpy(out->arc_begin, fst->arc_begin, (num_states + 1) * sizeof(size_t));
  for (int32_t state = 0; state < fst->num_states; state++) {
    for (size_t a = fst->arc_begin[state]; a < fst->arc_begin[state + 1]; a++) {
      CHL_TRY(chl_context(convert_arc(&out->arcs[a], &fst->arcs[a], out->num_pdfs),
                          "an arc from state %d of the denominator graph", state));
    }
  }
  return chl_initial_probs(out->initial, fst);
}

chl_status chl_den_graph_init(chl_den_graph *out, const chl_fst *fst, int32_t num_pdfs) {
  *out = (chl_den_graph){.num_states = fst->num_states, .num_pdfs = num_pdfs};
  const chl_status status = convert(out, fst);
  if (status != CHL_OK) chl_den_graph_clear(out);
  return status;
}

void chl_den_graph_clear(chl_den_graph *graph) {
  chl_ledger_free(graph->arc_begin);
  chl_ledger_free(graph->arcs);
  chl_ledger_free(graph->initial);
  *graph = (chl_den_graph){0};
}
