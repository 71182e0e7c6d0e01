#include "lat/determinize_plan.h"

#include "fst/map.h"
#include "fst/sort.h"
#include "lat/convert.h"
#include "lat/determinize_phones.h"
#include "lat/frame_costs.h"
#include "lat/minimize.h"

static chl_status keep_distinct_paths(chl_fst *lattice, double *reached_beam,
                                      const chl_determinize_plan *plan) {
  if (plan->distinction == CHL_DISTINCT_PATHS) {
    *reached_beam = plan->search.beam;
    return chl_lattice_convert(lattice, CHL_FST_COMPACT_LATTICE);
  }
  if (plan->distinction == CHL_DISTINCT_PHONES) {
    return chl_lattice_determinize_phones(lattice, reached_beam, plan->model, &plan->search);
  }
  CHL_TRY(chl_lattice_determinize(lattice, reached_beam, &plan->search));
  return plan->minimize ? chl_lattice_minimize(lattice, plan->search.delta) : CHL_OK;
}

static chl_status follow_plan(chl_fst *lattice, double *reached_beam, chl_frame_costs *frame_costs,
                              const chl_determinize_plan *plan) {
  // CHL_INVALID means that there are no costs by frame to put back.
  const chl_status collected =
      plan->state_level ? chl_frame_costs_collect(frame_costs, lattice) : CHL_INVALID;
  if (collected != CHL_INVALID) CHL_TRY(collected);

  chl_fst_scale(lattice, 1, plan->acoustic_scale);
  CHL_TRY(keep_distinct_paths(lattice, reached_beam, plan));
  chl_fst_scale(lattice, 1, 1.0 / plan->acoustic_scale);
  if (!plan->state_level) return CHL_OK;
  CHL_TRY(chl_lattice_convert(lattice, CHL_FST_LATTICE));
  return collected == CHL_OK ? chl_frame_costs_apply(lattice, frame_costs)
                             : chl_fst_top_sort(lattice);
}

chl_status chl_lattice_determinize_by_plan(chl_fst *lattice, double *reached_beam,
                                           const chl_determinize_plan *plan) {
  chl_frame_costs frame_costs = {0};
  const chl_status status = follow_plan(lattice, reached_beam, &frame_costs, plan);
  chl_frame_costs_clear(&frame_costs);
  return status;
}
