// From a transcript to its numerator graph.
#ifndef CHL_GRAPH_NUMERATOR_H
#define CHL_GRAPH_NUMERATOR_H

#include "lang/units.h"

// Replaces `out` with an acceptor of column + 1 that has a path for every pronunciation, placing of
// silences and duration. The units must have training graphs. With an exact denominator the time is
// linear in the transcript's length.
CHL_MUST_USE chl_status chl_compile_numerator(chl_fst *out, int32_t *unknown_words,
                                              const chl_units *units, const char *transcript);

// The fewest frames that a path of the numerator takes, or -1 if it has no path.
CHL_MUST_USE chl_status chl_least_frames(int32_t *out, const chl_fst *numerator);

#endif
