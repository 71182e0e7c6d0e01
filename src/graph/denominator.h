// From training transcripts to a denominator graph, with no alignments: the flat start of Hadian et
// al., "End-to-end speech recognition using lattice-free MMI" (2018). Each transcript is said once,
// with pronunciations and silences drawn at random, and the units are counted for an n-gram.
#ifndef CHL_GRAPH_DENOMINATOR_H
#define CHL_GRAPH_DENOMINATOR_H

#include "lang/units.h"

// Fills in the graphs of `units->training`. `lm_order` is as in chl_units_config. The same input
// gives the same graphs.
CHL_MUST_USE chl_status chl_make_denominator(chl_units *units, const char *const *transcripts,
                                             size_t count, int32_t lm_order);

#endif
