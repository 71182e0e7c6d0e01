// The steps of compression, on several values at once and with the bits of the plain formulas.
#ifndef CHL_IO_ENCODE_LANES_H
#define CHL_IO_ENCODE_LANES_H

#include "io/column_lanes.h"

// Of `count` values, at least one. Returns false if one is a NaN.
bool chl_find_bounds(float *min, float *max, const float *values, size_t count);

// The codes, from 0 to `top`, of CHL_COLUMN_LANES values.
void chl_encode_lanes(uint16_t *codes, const float *values, float min, float range, int top);

typedef struct {
  uint16_t of[CHL_QUANTILES][CHL_COLUMN_LANES];
} chl_lane_codes;

// The least, the quartiles and the greatest in each column of codes[rows][CHL_COLUMN_LANES], for 5
// to INT16_MAX rows. It changes the codes.
void chl_rank_column_lanes(chl_lane_codes *out, uint16_t *codes, int32_t rows);

// Writes the columns one after another, each of `rows`.
void chl_encode_column_lanes(uint8_t *bytes, const float *values, size_t stride, size_t rows,
                             const chl_lane_quantiles *quantiles);

#endif
