// Dense matrices in memory, and blocks of them.
#ifndef CHL_IO_DENSE_H
#define CHL_IO_DENSE_H

#include "base/vec.h"

typedef struct {
  int32_t rows, cols;
  chl_floats values;  // Row after row, with no gaps.
} chl_matrix;

// The values are uninitialised.
CHL_MUST_USE chl_status chl_matrix_resize(chl_matrix *matrix, int32_t rows, int32_t cols);
void chl_matrix_clear(chl_matrix *matrix);

static inline float *chl_matrix_row(const chl_matrix *matrix, int32_t row) {
  return matrix->values.data + (size_t)row * (size_t)matrix->cols;
}

// Part of a matrix. Its columns must exist; rows beyond either end repeat the nearest.
typedef struct {
  int32_t first_row, rows, first_col, cols;
} chl_block;

CHL_MUST_USE chl_status chl_check_block(chl_block block, int32_t rows, int32_t cols);

// Which of a matrix's `rows` is the block's `row`.
static inline int32_t chl_block_row(chl_block block, int32_t row, int32_t rows) {
  const int64_t wanted = (int64_t)block.first_row + row;
  return wanted < 0 ? 0 : wanted < rows ? (int32_t)wanted : rows - 1;
}

// `out` must differ from `matrix`.
CHL_MUST_USE chl_status chl_matrix_extract(chl_matrix *out, const chl_matrix *matrix,
                                           chl_block block);

#endif
