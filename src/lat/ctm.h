// CTM: a line for each word or phone, with its times and perhaps a confidence.
#ifndef CHL_LAT_CTM_H
#define CHL_LAT_CTM_H

#include "io/output.h"

typedef struct {
  double begin, duration;  // In seconds.
  int32_t label;
  const float *confidence;  // NULL if there is none.
} chl_ctm_line;

// Adds "key 1 begin duration label [confidence]" to the output's buffer. Reals have `digits`
// decimals.
void chl_write_ctm_line(chl_output *out, const char *key, chl_ctm_line line, int digits);

#endif
