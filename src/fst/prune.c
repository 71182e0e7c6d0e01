#include "fst/prune.h"

#include "fst/connect.h"
#include "fst/distance.h"
#include "fst/sort.h"
#include "prof/range.h"

typedef struct {
  chl_doubles forward, backward;
  CHL_VEC(bool) keep_arc;
} prune_scratch;

static chl_status prune(chl_fst *fst, double beam, prune_scratch *scratch) {
  // A negative cycle that lies on no successful path does not matter.
  if (chl_fst_is_empty(fst) || !chl_fst_is_top_sorted(fst)) CHL_TRY(chl_fst_connect(fst));
  if (chl_fst_is_empty(fst)) return CHL_OK;
  CHL_TRY(chl_fst_costs_from_start(&scratch->forward, fst));
  CHL_TRY(chl_fst_costs_to_end(&scratch->backward, fst));
  CHL_TRY(chl_vec_resize(&scratch->keep_arc, chl_fst_num_arcs(fst) + 1));
  const double *forward = scratch->forward.data, *backward = scratch->backward.data;
  const double cutoff = chl_beam_cutoff(backward[fst->start], beam);
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (!(forward[s] + chl_weight_cost(fst->final[s]) <= cutoff)) fst->final[s] = CHL_WEIGHT_ZERO;
    for (size_t i = fst->arc_begin[s]; i < fst->arc_begin[s + 1]; i++) {
      const chl_arc *arc = &fst->arcs[i];
      const double cost = forward[s] + chl_weight_cost(arc->weight) + backward[arc->next];
      scratch->keep_arc.data[i] = cost <= cutoff;
    }
  }
  return chl_fst_filter_arcs(fst, scratch->keep_arc.data);
}

chl_status chl_fst_prune(chl_fst *fst, double beam) {
  CHL_BLOCK_RANGE("prune");
  prune_scratch scratch = {0};
  const chl_status status = prune(fst, beam, &scratch);
  chl_vec_clear(&scratch.forward);
  chl_vec_clear(&scratch.backward);
  chl_vec_clear(&scratch.keep_arc);
  return status;
}
