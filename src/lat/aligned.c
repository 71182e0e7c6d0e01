#include "lat/aligned.h"

#include "fst/distance.h"

void chl_reveal_hidden_labels(chl_fst *lattice) {
  for (size_t i = 0; i < chl_fst_num_arcs(lattice); i++) {
    chl_arc *arc = &lattice->arcs[i];
    if (arc->ilabel == CHL_HIDDEN_SILENCE || arc->ilabel == CHL_HIDDEN_PARTIAL_WORD) {
      arc->ilabel = arc->olabel = CHL_EPSILON;
    }
  }
}

chl_status chl_lattice_best_cost(double *cost, const chl_fst *lattice) {
  chl_doubles costs = {0};
  const chl_status status = chl_fst_costs_to_end(&costs, lattice);
  if (status == CHL_OK) *cost = chl_fst_is_empty(lattice) ? INFINITY : costs.data[lattice->start];
  chl_vec_clear(&costs);
  return status;
}
