// Pruned determinisation that keeps pronunciations apart.
#ifndef CHL_LAT_DETERMINIZE_PHONES_H
#define CHL_LAT_DETERMINIZE_PHONES_H

#include "hmm/transition_model.h"
#include "lat/determinize.h"

// As chl_lattice_determinize, but keeps the best path of each sequence of words and phones, so the
// result has wordless arcs. As in Kaldi, a phone on an arc from the start state is not told apart.
// Gives CHL_INVALID for a transition-id that the model lacks.
CHL_MUST_USE chl_status chl_lattice_determinize_phones(chl_fst *lattice, double *reached_beam,
                                                       const chl_transition_model *model,
                                                       const chl_determinize_options *options);

#endif
