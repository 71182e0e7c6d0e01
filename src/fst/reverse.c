#include "fst/reverse.h"

#include "fst/builder.h"

chl_status chl_fst_reverse_arcs(chl_fst *out, const chl_fst *fst) {
  chl_builder builder = {.kind = fst->kind, .start = CHL_NO_STATE};
  chl_builder_ensure_states(&builder, fst->num_states);
  if (!chl_fst_is_empty(fst)) chl_builder_set_final(&builder, fst->start, CHL_WEIGHT_ONE);
  for (int32_t s = 0; s < fst->num_states; s++) {
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      const chl_weight costs = {arc->weight.graph, arc->weight.acoustic, 0};
      chl_builder_add_arc(&builder, arc->next, (chl_arc){arc->ilabel, arc->olabel, s, costs});
    }
  }
  return chl_builder_finish(out, &builder);
}
