// A state's new arcs are its own labelled ones and, for each epsilon arc, the new arcs of the state
// that it leads to. So states are finished in reverse topological order of the epsilon arcs.
#include "fst/sum_epsilons.h"

#include "base/intern.h"
#include "base/log_math.h"
#include "fst/builder.h"
#include "fst/sort.h"

typedef struct {
  chl_builder builder;
  chl_fst epsilons;
  chl_ints order;
  chl_intern seen;       // The labels and destinations of the current state's new arcs.
  chl_sizes begin, end;  // Of each finished state's arcs, in the builder.
} scratch;

static float add_costs(float a, float b) { return (float)-chl_log_add(-a, -b); }

static chl_status order_by_epsilons(scratch *work, const chl_fst *fst) {
  chl_builder_ensure_states(&work->builder, fst->num_states);
  for (int32_t state = 0; state < fst->num_states; state++) {
    for (const chl_arc *arc = chl_arcs_begin(fst, state); arc != chl_arcs_end(fst, state); arc++) {
      if (arc->ilabel == CHL_EPSILON) chl_builder_add_arc(&work->builder, state, *arc);
    }
  }
  CHL_TRY(chl_builder_finish(&work->epsilons, &work->builder));
  bool acyclic;
  CHL_TRY(chl_fst_depth_first_order(&work->order, &acyclic, &work->epsilons));
  return acyclic ? CHL_OK : chl_fail(CHL_INVALID, "the graph has a cycle of epsilon arcs");
}

static chl_status add_arc(scratch *work, int32_t state, chl_arc arc, float cost_before) {
  const int32_t key[] = {arc.ilabel, arc.next}, count = chl_intern_count(&work->seen);
  int32_t id;
  CHL_TRY(chl_intern_add(&id, &work->seen, key, sizeof key));
  arc.weight = chl_tropical(arc.weight.graph + cost_before);
  if (id == count) {
    chl_builder_add_arc(&work->builder, state, arc);
  } else {
    chl_weight *sum = &work->builder.arcs.data[work->begin.data[state] + (size_t)id].weight;
    *sum = chl_tropical(add_costs(sum->graph, arc.weight.graph));
  }
  return work->builder.status;
}

static chl_status finish_state(scratch *work, const chl_fst *fst, int32_t state) {
  chl_intern_reset(&work->seen);
  work->begin.data[state] = work->builder.arcs.size;
  float final = fst->final[state].graph;
  for (const chl_arc *arc = chl_arcs_begin(fst, state); arc != chl_arcs_end(fst, state); arc++) {
    if (arc->ilabel != CHL_EPSILON) {
      CHL_TRY(add_arc(work, state, *arc, 0));
      continue;
    }
    final = add_costs(final, arc->weight.graph + work->builder.final.data[arc->next].graph);
    for (size_t a = work->begin.data[arc->next]; a < work->end.data[arc->next]; a++) {
      CHL_TRY(add_arc(work, state, work->builder.arcs.data[a], arc->weight.graph));
    }
  }
  work->end.data[state] = work->builder.arcs.size;
  chl_builder_set_final(&work->builder, state, chl_tropical(final));
  return CHL_OK;
}

static chl_status sum_epsilons(chl_fst *out, const chl_fst *fst, scratch *work) {
  CHL_TRY(order_by_epsilons(work, fst));
  CHL_TRY(chl_vec_resize(&work->begin, work->order.size));
  CHL_TRY(chl_vec_resize(&work->end, work->order.size));
  work->builder.start = fst->start;
  chl_builder_ensure_states(&work->builder, fst->num_states);
  CHL_TRY(work->builder.status);
  for (size_t i = work->order.size; i-- > 0;) CHL_TRY(finish_state(work, fst, work->order.data[i]));
  return chl_builder_finish(out, &work->builder);
}

chl_status chl_fst_sum_epsilons(chl_fst *out, const chl_fst *fst) {
  scratch work = {0};
  const chl_status status = sum_epsilons(out, fst, &work);
  chl_builder_clear(&work.builder);
  chl_fst_clear(&work.epsilons);
  chl_vec_clear(&work.order);
  chl_intern_clear(&work.seen);
  chl_vec_clear(&work.begin);
  chl_vec_clear(&work.end);
  return status;
}
