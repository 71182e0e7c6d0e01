// How many sequences there are of each length. Examples come in few lengths, so a search is linear.
#ifndef CHL_EGS_TALLY_H
#define CHL_EGS_TALLY_H

#include "base/vec.h"

typedef struct {
  int32_t frames;
  int64_t count;
} chl_length_count;

// Shortest first.
typedef CHL_VEC(chl_length_count) chl_length_tally;

CHL_MUST_USE chl_status chl_tally_length(chl_length_tally *tally, int32_t frames, int64_t count);

#endif
