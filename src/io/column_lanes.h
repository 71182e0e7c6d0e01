// Expands several columns of a compressed matrix at once, a column to each lane of a vector.
#ifndef CHL_IO_COLUMN_LANES_H
#define CHL_IO_COLUMN_LANES_H

#include "io/compressed.h"

enum { CHL_COLUMN_LANES = 8 };

// Whether a matrix in the column form is large enough for this, and its range far enough from
// underflow that the bits are those of the plain formula.
bool chl_suits_column_lanes(const chl_compressed *matrix);

typedef struct {
  float of[CHL_QUANTILES][CHL_COLUMN_LANES];
} chl_lane_quantiles;

// `bytes` has the columns one after another, each of `rows`.
void chl_expand_column_lanes(float *out, size_t stride, const uint8_t *bytes, size_t rows,
                             const chl_lane_quantiles *quantiles);

#endif
