#include "fst/distance.h"

#include "fst/reverse.h"
#include "fst/sort.h"
#include "fst/suffix.h"

static chl_status costs_of_best_suffixes(chl_doubles *costs, const chl_fst *fst) {
  chl_suffixes suffixes = {0};
  const chl_status status = chl_find_best_suffixes(&suffixes, fst, false);
  for (int32_t s = 0; status == CHL_OK && s < fst->num_states; s++) {
    costs->data[s] = suffixes.items.data[s].cost;
  }
  chl_vec_clear(&suffixes.items);
  return status;
}

chl_status chl_fst_costs_to_end(chl_doubles *costs, const chl_fst *fst) {
  CHL_TRY(chl_vec_resize(costs, (size_t)fst->num_states));
  if (!chl_fst_is_top_sorted(fst)) return costs_of_best_suffixes(costs, fst);
  for (int32_t s = fst->num_states - 1; s >= 0; s--) {
    double best = chl_weight_cost(fst->final[s]);
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      const double cost = chl_weight_cost(arc->weight) + costs->data[arc->next];
      best = cost < best ? cost : best;
    }
    costs->data[s] = best;
  }
  return CHL_OK;
}

static chl_status costs_of_best_prefixes(chl_doubles *costs, const chl_fst *fst) {
  chl_fst reversed = {0};
  chl_status status = chl_fst_reverse_arcs(&reversed, fst);
  if (status == CHL_OK) status = costs_of_best_suffixes(costs, &reversed);
  chl_fst_clear(&reversed);
  return status;
}

chl_status chl_fst_costs_from_start(chl_doubles *costs, const chl_fst *fst) {
  CHL_TRY(chl_vec_resize(costs, (size_t)fst->num_states));
  if (!chl_fst_is_top_sorted(fst)) return costs_of_best_prefixes(costs, fst);
  for (int32_t s = 0; s < fst->num_states; s++) costs->data[s] = s == fst->start ? 0 : INFINITY;
  for (int32_t s = 0; s < fst->num_states; s++) {
    const double here = costs->data[s];
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      const double cost = here + chl_weight_cost(arc->weight), known = costs->data[arc->next];
      costs->data[arc->next] = cost < known ? cost : known;
    }
  }
  return CHL_OK;
}
