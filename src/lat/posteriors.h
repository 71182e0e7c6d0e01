// The posterior of each transition-id at each frame.
#ifndef CHL_LAT_POSTERIORS_H
#define CHL_LAT_POSTERIORS_H

#include "fst/fst.h"
#include "io/sparse.h"

typedef struct {
  chl_sparse frames;      // A row for each frame, by increasing transition-id, without zeros.
  double log_likelihood;  // Of all paths together.
  double acoustic_log_likelihood;  // Its mean over paths, by their posteriors.
} chl_posteriors;

// The lattice may be of either kind; its costs must be scaled already, and it is left prepared.
// Fails as chl_lattice_prepare and chl_lattice_state_times do.
CHL_MUST_USE chl_status chl_lattice_posteriors(chl_posteriors *out, chl_fst *lattice);
void chl_posteriors_clear(chl_posteriors *posteriors);

#endif
