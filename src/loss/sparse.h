// A sparse matrix, row by row.
#ifndef CHL_LOSS_SPARSE_H
#define CHL_LOSS_SPARSE_H

#include <stdint.h>

#include "base/alloc.h"

typedef struct {
  int32_t column;
  float weight;
} chl_sparse_entry;

typedef struct {
  int32_t num_rows, num_columns;
  size_t *begin;  // Row r has entries[begin[r], begin[r + 1]).
  chl_sparse_entry *entries;
} chl_sparse;

static inline size_t chl_sparse_length(const chl_sparse *matrix, int32_t row) {
  return matrix->begin[row + 1] - matrix->begin[row];
}

// The rows of `out` have rising columns, and belong to the arena.
CHL_MUST_USE chl_status chl_sparse_transpose(chl_sparse *out, const chl_sparse *matrix,
                                             chl_arena *arena);

#endif
