// Rows of (index, value) pairs: sparse matrices, and posteriors, whose rows are frames.
#ifndef CHL_IO_SPARSE_H
#define CHL_IO_SPARSE_H

#include "io/codec.h"

typedef struct {
  int32_t index;
  float value;
} chl_sparse_entry;

// To add a row, push its entries and call chl_sparse_end_row.
typedef struct {
  CHL_VEC(chl_sparse_entry) entries;
  chl_sizes ends;  // One for each row.
  int32_t cols;    // Of a matrix; 0 for a posterior.
} chl_sparse;

static inline size_t chl_sparse_begin(const chl_sparse *sparse, size_t row) {
  return row == 0 ? 0 : sparse->ends.data[row - 1];
}

CHL_MUST_USE static inline chl_status chl_sparse_end_row(chl_sparse *sparse) {
  return chl_vec_push(&sparse->ends, sparse->entries.size);
}

// Adds a copy of a row of another matrix.
CHL_MUST_USE chl_status chl_sparse_add_row(chl_sparse *sparse, const chl_sparse *from, size_t row);
// Removes the rows and keeps the memory.
void chl_sparse_reset(chl_sparse *sparse, int32_t cols);
void chl_sparse_clear(chl_sparse *sparse);

// Inside an object.
CHL_MUST_USE chl_status chl_read_sparse_matrix(chl_sparse *matrix, chl_input *in);
void chl_write_sparse_matrix(chl_output *out, const chl_sparse *matrix);

extern const chl_codec chl_posterior_codec;  // chl_sparse

#endif
