// Units that are the phones of an existing Kaldi system.
#ifndef CHL_LANG_KALDI_SYSTEM_H
#define CHL_LANG_KALDI_SYSTEM_H

#include "lang/units.h"

// Reads the tree and the transition model into `units->training->kaldi`, whose `phones` must be
// set, and gives the units their topology.
CHL_MUST_USE chl_status chl_units_read_kaldi_model(chl_units *units, const char *tree,
                                                   const char *model, uint32_t flags);

// Checks the denominator that the caller has put in `units->training`, and derives the
// normalisation FST from it.
CHL_MUST_USE chl_status chl_units_prepare_normalizer(chl_units *units);

#endif
