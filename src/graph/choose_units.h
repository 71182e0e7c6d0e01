// From training transcripts to their units, lexicon and topology.
#ifndef CHL_GRAPH_CHOOSE_UNITS_H
#define CHL_GRAPH_CHOOSE_UNITS_H

#include "chainlat/units.h"
#include "lang/units.h"

// Replaces `out` with all but its graphs. After a failure it is fit only for clearing.
CHL_MUST_USE chl_status chl_choose_units(chl_units *out, const char *const *transcripts,
                                         size_t count, const chl_units_config *config);

#endif
