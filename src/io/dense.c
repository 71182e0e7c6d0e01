#include "io/dense.h"

chl_status chl_matrix_resize(chl_matrix *matrix, int32_t rows, int32_t cols) {
  if (rows < 0 || cols < 0) return chl_fail(CHL_INVALID, "a matrix cannot be %d x %d", rows, cols);
  CHL_TRY(chl_vec_resize(&matrix->values, (size_t)rows * (size_t)cols));
  matrix->rows = rows;
  matrix->cols = cols;
  return CHL_OK;
}

void chl_matrix_clear(chl_matrix *matrix) {
  chl_vec_clear(&matrix->values);
  *matrix = (chl_matrix){0};
}

chl_status chl_check_block(chl_block block, int32_t rows, int32_t cols) {
  if (block.rows >= 0 && block.cols >= 0 && block.first_col >= 0 &&
      block.cols <= cols - block.first_col && (rows > 0 || block.rows == 0)) {
    return CHL_OK;
  }
  return chl_fail(CHL_INVALID, "cannot take %d rows and %d columns, from column %d, of %d x %d",
                  block.rows, block.cols, block.first_col, rows, cols);
}

chl_status chl_matrix_extract(chl_matrix *out, const chl_matrix *matrix, chl_block block) {
  CHL_TRY(chl_check_block(block, matrix->rows, matrix->cols));
  if (block.rows == 0 || block.cols == 0) return chl_matrix_resize(out, 0, 0);
  CHL_TRY(chl_matrix_resize(out, block.rows, block.cols));
  for (int32_t row = 0; row < block.rows; row++) {
    const float *from = chl_matrix_row(matrix, chl_block_row(block, row, matrix->rows));
    memcpy(chl_matrix_row(out, row), from + block.first_col, (size_t)block.cols * sizeof *from);
  }
  return CHL_OK;
}
