// Aligning a lattice to phones: arcs begin and end where phones do.
#ifndef CHL_LAT_ALIGN_PHONES_H
#define CHL_LAT_ALIGN_PHONES_H

#include "base/options.h"
#include "fst/fst.h"
#include "hmm/transition_model.h"

typedef struct {
  bool reorder, remove_epsilon, replace_output_symbols;
} chl_align_phones_options;

extern const chl_option chl_align_phones_option_table[];

// Replaces a lattice of either kind with a sorted compact one. `fault` is a constant text if some
// path does not divide into whole phones, and otherwise NULL. Fails as chl_lattice_prepare and
// chl_lattice_recut do.
CHL_MUST_USE chl_status chl_lattice_align_phones(const char **fault, chl_fst *lattice,
                                                 const chl_transition_model *model,
                                                 const chl_align_phones_options *options);

#endif
