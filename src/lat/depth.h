// How dense a lattice is.
#ifndef CHL_LAT_DEPTH_H
#define CHL_LAT_DEPTH_H

#include "fst/fst.h"

typedef struct {
  float depth;  // The mean number of arcs that cross a frame.
  int32_t num_frames;
} chl_depth;

// The lattice may be of either kind, and is left prepared. Fails as chl_lattice_prepare and
// chl_lattice_state_times do, or with CHL_INVALID if it has no frames.
CHL_MUST_USE chl_status chl_lattice_depth(chl_depth *out, chl_fst *lattice);

#endif
