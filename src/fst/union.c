#include "fst/union.h"

static bool start_is_entered(const chl_fst *fst) {
  for (size_t i = 0; i < chl_fst_num_arcs(fst); i++) {
    if (fst->arcs[i].next == fst->start) return true;
  }
  return false;
}

static chl_weight import_weight(chl_builder *builder, const chl_fst *fst, chl_weight weight) {
  weight.string = chl_builder_add_string(builder, chl_strings_get(&fst->strings, weight.string));
  return weight;
}

void chl_builder_add_alternative(chl_builder *builder, const chl_fst *fst) {
  if (chl_fst_is_empty(fst)) return;
  // Were the shared start on a cycle, a path could go round it and then into another graph.
  if (builder->final.size == 0) {
    builder->start = start_is_entered(fst) ? chl_builder_add_state(builder) : fst->start;
  }
  const int32_t offset = (int32_t)builder->final.size;
  for (int32_t s = 0; s < fst->num_states; s++) chl_builder_add_state(builder);
  if (builder->status != CHL_OK) return;
  for (int32_t s = 0; s < fst->num_states; s++) {
    chl_builder_set_final(builder, offset + s, import_weight(builder, fst, fst->final[s]));
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      const chl_weight weight = import_weight(builder, fst, arc->weight);
      chl_builder_add_arc(builder, offset + s,
                          (chl_arc){arc->ilabel, arc->olabel, offset + arc->next, weight});
    }
  }
  if (offset > 0) {
    chl_builder_add_arc(builder, builder->start, (chl_arc){.next = offset + fst->start});
  }
}
