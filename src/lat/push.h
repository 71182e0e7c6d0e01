// Moving frames and costs as near to the start as they can go. Every path keeps its weight.
#ifndef CHL_LAT_PUSH_H
#define CHL_LAT_PUSH_H

#include "fst/fst.h"

typedef struct {
  bool frames, costs;
} chl_pushed_parts;

// The lattice must be compact and prepared. Afterwards the paths from any state but the start have
// no first frame in common, and the best of them costs nothing. Equal strings get equal ids.
CHL_MUST_USE chl_status chl_lattice_push(chl_fst *lattice, chl_pushed_parts parts);

#endif
