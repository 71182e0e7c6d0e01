// When things happen in a lattice of either kind. Frames are counted in transition-ids: input
// labels in a lattice, strings in a compact lattice.
#ifndef CHL_LAT_TIMES_H
#define CHL_LAT_TIMES_H

#include "fst/fst.h"

enum { CHL_NO_TIME = -1 };

// Lends the transition-ids of an arc.
static inline chl_span chl_arc_frames(const chl_fst *lattice, const chl_arc *arc) {
  if (lattice->kind == CHL_FST_COMPACT_LATTICE) {
    return chl_strings_get(&lattice->strings, arc->weight.string);
  }
  return (chl_span){&arc->ilabel, arc->ilabel != CHL_EPSILON};
}

// Lends the transition-ids of a final weight.
static inline chl_span chl_final_frames(const chl_fst *lattice, int32_t state) {
  return chl_strings_get(&lattice->strings, lattice->final[state].string);
}

// Fills times[num_states] with the frames that precede each state (CHL_NO_TIME if no path reaches
// it), and `num_frames` with the length of the longest complete path. Gives CHL_INVALID unless the
// lattice is topologically sorted and all paths to a state have one length.
CHL_MUST_USE chl_status chl_lattice_state_times(int32_t *times, int32_t *num_frames,
                                                const chl_fst *lattice);

// The same where paths may differ in length, as in a union of lattices: a state's time is that of
// the longest path to it. The lattice must be prepared.
CHL_MUST_USE chl_status chl_lattice_latest_times(int32_t *times, const chl_fst *lattice);

#endif
