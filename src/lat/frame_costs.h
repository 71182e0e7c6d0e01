// A decoder gives each arc the acoustic cost of its own frame. Determinisation sums these over
// words; this puts them back.
#ifndef CHL_LAT_FRAME_COSTS_H
#define CHL_LAT_FRAME_COSTS_H

#include "base/intern.h"
#include "fst/fst.h"

// The mean acoustic cost of each transition-id at each frame. A zeroed table is empty.
typedef struct {
  chl_intern keys;
  CHL_VEC(struct chl_frame_cost) costs;
  chl_ints times;
} chl_frame_costs;

// Sorts `lattice` and replaces the table with its costs. Fails with CHL_INVALID unless it is a
// state-level lattice whose acoustic costs depend only on the frame and the transition-id.
CHL_MUST_USE chl_status chl_frame_costs_collect(chl_frame_costs *table, chl_fst *lattice);

// Sorts a state-level lattice whose paths are among those collected, and sets its acoustic costs.
CHL_MUST_USE chl_status chl_frame_costs_apply(chl_fst *lattice, chl_frame_costs *table);

void chl_frame_costs_clear(chl_frame_costs *table);

#endif
