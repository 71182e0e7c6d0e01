// The two columns of a chain model's unit, for the host and for kernels.
#ifndef CHL_LANG_COLUMN_PAIR_H
#define CHL_LANG_COLUMN_PAIR_H

#include <stddef.h>
#include <stdint.h>

#include "gpu/portable.h"

enum { CHL_NO_UNIT = -1 };

// What a unit emits on its first frame, and on each later one.
typedef struct {
  int32_t first, later;
} chl_column_pair;

// The table has a row for CHL_NO_UNIT and then for each unit on the left. With no left context it
// has one row for all, and `row_length` is 0.
CHL_PORTABLE chl_column_pair chl_find_column_pair(const chl_column_pair *table, int32_t row_length,
                                                  int32_t left, int32_t unit) {
  return table[(size_t)(left + 1) * (size_t)row_length + (size_t)unit];
}

#endif
