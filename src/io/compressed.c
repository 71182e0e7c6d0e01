// Storing compressed matrices, and taking blocks of them.
#include "io/compressed.h"

#include "base/macros.h"
#include "io/text.h"
#include "io/token.h"

static const char *const form_tokens[] = {"CM", "CM2", "CM3"};

typedef struct {
  float min, range;
  int32_t rows, cols;
} stored_header;

static uint64_t stored_size(chl_compressed_form form, int32_t rows, int32_t cols) {
  const uint64_t per_column = (uint64_t)rows * (form == CHL_FORM_TWO_BYTES ? 2 : 1) +
                              (form == CHL_FORM_COLUMNS ? CHL_COLUMN_HEADER_SIZE : 0);
  return per_column * (uint64_t)cols;
}

chl_status chl_compressed_resize(chl_compressed *matrix, chl_compressed_form form, int32_t rows,
                                 int32_t cols) {
  const bool empty = rows == 0 || cols == 0;
  CHL_TRY(chl_vec_resize(&matrix->bytes, empty ? 0 : stored_size(form, rows, cols)));
  matrix->form = empty ? CHL_FORM_COLUMNS : form;
  matrix->rows = empty ? 0 : rows;
  matrix->cols = empty ? 0 : cols;
  if (empty) matrix->min = matrix->range = 0;
  return CHL_OK;
}

chl_status chl_compressed_copy(chl_compressed *out, const chl_compressed *matrix) {
  CHL_TRY(chl_vec_assign(&out->bytes, matrix->bytes.data, matrix->bytes.size));
  const chl_bytes bytes = out->bytes;
  *out = *matrix;
  out->bytes = bytes;
  return CHL_OK;
}

void chl_compressed_clear(chl_compressed *matrix) {
  chl_vec_clear(&matrix->bytes);
  *matrix = (chl_compressed){0};
}

static void extract_from_columns(chl_compressed *out, const chl_compressed *matrix,
                                 chl_block block) {
  const size_t headers_size = (size_t)block.cols * CHL_COLUMN_HEADER_SIZE;
  memcpy(out->bytes.data, matrix->bytes.data + (size_t)block.first_col * CHL_COLUMN_HEADER_SIZE,
         headers_size);
  // The block's rows [begin, end) exist; those outside repeat the first or the last.
  const int64_t first = block.first_row, rows = block.rows;
  const int64_t begin = CHL_MIN(CHL_MAX(-first, 0), rows);
  const int64_t end = CHL_MIN(CHL_MAX(matrix->rows - first, begin), rows);
  uint8_t *to = out->bytes.data + headers_size;
  for (int32_t col = 0; col < block.cols; col++, to += rows) {
    const uint8_t *from = chl_column_bytes(matrix, block.first_col + col);
    memset(to, from[0], (size_t)begin);
    if (end > begin) memcpy(to + begin, from + (first + begin), (size_t)(end - begin));
    memset(to + end, from[matrix->rows - 1], (size_t)(rows - end));
  }
}

static void extract_from_rows(chl_compressed *out, const chl_compressed *matrix, chl_block block) {
  const size_t width = matrix->form == CHL_FORM_TWO_BYTES ? 2 : 1;
  const size_t row_size = width * (size_t)block.cols;
  for (int32_t row = 0; row < block.rows; row++) {
    const size_t from = (size_t)chl_block_row(block, row, matrix->rows) * (size_t)matrix->cols +
                        (size_t)block.first_col;
    memcpy(out->bytes.data + (size_t)row * row_size, matrix->bytes.data + from * width, row_size);
  }
}

static chl_status recompress(chl_compressed *matrix, chl_compression method) {
  chl_matrix full = {0};
  chl_status status = chl_decompress(&full, matrix);
  if (status == CHL_OK) status = chl_compress(matrix, &full, method);
  chl_matrix_clear(&full);
  return status;
}

chl_status chl_compressed_extract(chl_compressed *out, const chl_compressed *matrix,
                                  chl_block block) {
  CHL_TRY(chl_check_block(block, matrix->rows, matrix->cols));
  CHL_TRY(chl_compressed_resize(out, matrix->form, block.rows, block.cols));
  if (out->rows == 0) return CHL_OK;
  out->min = matrix->min;
  out->range = matrix->range;
  if (matrix->form != CHL_FORM_COLUMNS) {
    extract_from_rows(out, matrix, block);
    return CHL_OK;
  }
  extract_from_columns(out, matrix, block);
  // The column headers would outweigh so few rows.
  return block.rows < CHL_COLUMN_HEADER_SIZE ? recompress(out, CHL_COMPRESS_TWO_BYTES) : CHL_OK;
}

chl_status chl_read_compressed(chl_compressed *matrix, chl_input *in) {
  CHL_TRY(chl_compressed_resize(matrix, CHL_FORM_COLUMNS, 0, 0));
  CHL_TRY(chl_input_require(in, sizeof(stored_header)));
  size_t form = 0;
  while (!chl_accept_token(in, form_tokens[form])) {
    if (++form == CHL_COUNT(form_tokens)) return chl_unexpected(in, "CM, CM2 or CM3");
  }
  stored_header header;
  CHL_TRY(chl_input_read(in, &header, sizeof header));
  if (header.cols == 0) return CHL_OK;
  if (header.rows <= 0 || header.cols < 0) {
    return chl_fail(CHL_FORMAT, "a compressed matrix cannot be %d x %d", header.rows, header.cols);
  }
  CHL_TRY(chl_input_read_vec(&matrix->bytes, in, stored_size(form, header.rows, header.cols)));
  *matrix =
      (chl_compressed){form, header.rows, header.cols, header.min, header.range, matrix->bytes};
  return CHL_OK;
}

void chl_write_compressed(chl_output *out, const chl_compressed *matrix) {
  const stored_header header = {matrix->min, matrix->range, matrix->rows, matrix->cols};
  chl_write_token(out, form_tokens[matrix->form]);
  chl_output_write(out, &header, sizeof header);
  chl_output_write(out, matrix->bytes.data, matrix->bytes.size);
}
