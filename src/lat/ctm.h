// CTM: a line for each word, with its times and confidence.
#ifndef CHL_LAT_CTM_H
#define CHL_LAT_CTM_H

#include "io/output.h"
#include "lat/sausage.h"

// Adds "key 1 begin duration word confidence" lines to the output's buffer. Times are in seconds,
// and all three reals have `digits` decimals.
void chl_write_ctm(chl_output *out, const char *key, const chl_timed_words *words,
                   float frame_shift, int digits);

#endif
