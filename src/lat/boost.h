// Making a lattice's wrong frames likelier, for boosted MMI: Povey et al., "Boosted MMI for model
// and feature-space discriminative training" (2008).
#ifndef CHL_LAT_BOOST_H
#define CHL_LAT_BOOST_H

#include "fst/fst.h"
#include "hmm/transition_model.h"

typedef struct {
  const chl_transition_model *model;
  chl_span silence_phones;  // Sorted.
  float factor;
  float silence_error;  // What a wrong frame of silence counts as; any other counts as 1.
} chl_boosting;

// Lowers graph costs by `factor` for each frame whose phone is not the reference alignment's. The
// lattice may be of either kind, and is left prepared. Fails as chl_lattice_prepare and
// chl_lattice_state_times do, and with CHL_INVALID if the lengths differ or the model lacks an id.
CHL_MUST_USE chl_status chl_lattice_boost(chl_fst *lattice, chl_span reference,
                                          const chl_boosting *boosting);

#endif
