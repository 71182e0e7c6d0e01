#include "fst/map.h"

static inline void mix_costs(chl_weight *weight, const chl_cost_mix *mix) {
  if (chl_weight_is_zero(*weight)) return;
  const double graph = weight->graph, acoustic = weight->acoustic;
  weight->graph = (float)(mix->graph * graph + mix->acoustic_to_graph * acoustic);
  weight->acoustic = (float)(mix->graph_to_acoustic * graph + mix->acoustic * acoustic);
}

void chl_fst_mix_costs(chl_fst *fst, chl_cost_mix mix) {
  if (mix.graph == 1 && mix.acoustic == 1 && mix.acoustic_to_graph == 0 &&
      mix.graph_to_acoustic == 0) {
    return;
  }
  const size_t num_arcs = chl_fst_num_arcs(fst);
  for (size_t i = 0; i < num_arcs; i++) mix_costs(&fst->arcs[i].weight, &mix);
  for (int32_t s = 0; s < fst->num_states; s++) mix_costs(&fst->final[s], &mix);
}

void chl_fst_add_word_penalty(chl_fst *fst, float penalty) {
  const size_t num_arcs = chl_fst_num_arcs(fst);
  for (size_t i = 0; i < num_arcs; i++) {
    if (fst->arcs[i].olabel != CHL_EPSILON) fst->arcs[i].weight.graph += penalty;
  }
}

void chl_fst_project(chl_fst *fst, chl_fst_side side) {
  const size_t num_arcs = chl_fst_num_arcs(fst);
  for (size_t i = 0; i < num_arcs; i++) {
    chl_arc *arc = &fst->arcs[i];
    arc->ilabel = arc->olabel = side == CHL_INPUT_LABELS ? arc->ilabel : arc->olabel;
  }
}

void chl_fst_remove_strings(chl_fst *fst) {
  const size_t num_arcs = chl_fst_num_arcs(fst);
  for (size_t i = 0; i < num_arcs; i++) fst->arcs[i].weight.string = 0;
  for (int32_t s = 0; s < fst->num_states; s++) fst->final[s].string = 0;
  chl_strings_clear(&fst->strings);
}

static void remove_costs(chl_weight *weight) {
  if (!chl_weight_is_zero(*weight)) weight->graph = weight->acoustic = 0;
}

void chl_fst_remove_costs(chl_fst *fst) {
  const size_t num_arcs = chl_fst_num_arcs(fst);
  for (size_t i = 0; i < num_arcs; i++) remove_costs(&fst->arcs[i].weight);
  for (int32_t s = 0; s < fst->num_states; s++) remove_costs(&fst->final[s]);
}

static chl_weight summed(chl_weight weight) { return chl_tropical(weight.graph + weight.acoustic); }

void chl_fst_make_tropical(chl_fst *fst) {
  const size_t num_arcs = chl_fst_num_arcs(fst);
  for (size_t i = 0; i < num_arcs; i++) fst->arcs[i].weight = summed(fst->arcs[i].weight);
  for (int32_t s = 0; s < fst->num_states; s++) fst->final[s] = summed(fst->final[s]);
  chl_strings_clear(&fst->strings);
  fst->kind = CHL_FST_TROPICAL;
}
