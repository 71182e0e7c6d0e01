#include "io/general_matrix.h"

#include "io/text.h"
#include "io/token.h"

int32_t chl_general_rows(const chl_general_matrix *matrix) {
  switch (matrix->kind) {
    case CHL_MATRIX_COMPRESSED: return matrix->compressed.rows;
    case CHL_MATRIX_SPARSE: return (int32_t)matrix->sparse.ends.size;
    default: return matrix->full.rows;
  }
}

int32_t chl_general_cols(const chl_general_matrix *matrix) {
  switch (matrix->kind) {
    case CHL_MATRIX_COMPRESSED: return matrix->compressed.cols;
    case CHL_MATRIX_SPARSE: return matrix->sparse.cols;
    default: return matrix->full.cols;
  }
}

chl_status chl_general_copy(chl_general_matrix *out, const chl_general_matrix *matrix) {
  if (matrix->kind != CHL_MATRIX_COMPRESSED) {
    return chl_general_extract_rows(out, matrix, 0, chl_general_rows(matrix));
  }
  out->kind = matrix->kind;
  return chl_compressed_copy(&out->compressed, &matrix->compressed);
}

void chl_general_clear(chl_general_matrix *matrix) {
  chl_matrix_clear(&matrix->full);
  chl_compressed_clear(&matrix->compressed);
  chl_sparse_clear(&matrix->sparse);
  matrix->kind = CHL_MATRIX_FULL;
}

void chl_general_expand_to(float *out, size_t stride, const chl_general_matrix *matrix) {
  if (matrix->kind == CHL_MATRIX_COMPRESSED) {
    chl_decompress_to(out, stride, &matrix->compressed);
    return;
  }
  const chl_sparse *sparse = &matrix->sparse;
  const size_t row_size = (size_t)chl_general_cols(matrix) * sizeof *out;
  const int32_t rows = row_size > 0 ? chl_general_rows(matrix) : 0;
  for (int32_t row = 0; row < rows; row++) {
    float *to = out + (size_t)row * stride;
    if (matrix->kind == CHL_MATRIX_FULL) {
      memcpy(to, chl_matrix_row(&matrix->full, row), row_size);
      continue;
    }
    memset(to, 0, row_size);
    for (size_t i = chl_sparse_begin(sparse, (size_t)row); i < sparse->ends.data[row]; i++) {
      to[sparse->entries.data[i].index] = sparse->entries.data[i].value;
    }
  }
}

// A sparse matrix's width is a bare number, so a few damaged bytes could ask for any amount.
static chl_status check_expansion(const chl_general_matrix *matrix) {
  enum { MAX_SPARSE_VALUES = 1 << 28 };
  const int32_t rows = chl_general_rows(matrix), cols = chl_general_cols(matrix);
  if (matrix->kind != CHL_MATRIX_SPARSE || (int64_t)rows * cols <= MAX_SPARSE_VALUES) return CHL_OK;
  return chl_fail(CHL_LIMIT, "a sparse matrix of %d x %d is too large to make full", rows, cols);
}

chl_status chl_general_expand(chl_matrix *out, const chl_general_matrix *matrix) {
  CHL_TRY(check_expansion(matrix));
  CHL_TRY(chl_matrix_resize(out, chl_general_rows(matrix), chl_general_cols(matrix)));
  chl_general_expand_to(out->values.data, (size_t)out->cols, matrix);
  return CHL_OK;
}

chl_status chl_general_compress(chl_general_matrix *matrix, chl_compression method) {
  if (matrix->kind != CHL_MATRIX_FULL) return CHL_OK;
  CHL_TRY(chl_compress(&matrix->compressed, &matrix->full, method));
  matrix->kind = CHL_MATRIX_COMPRESSED;
  return CHL_OK;
}

chl_status chl_general_decompress(chl_general_matrix *matrix) {
  if (matrix->kind != CHL_MATRIX_COMPRESSED) return CHL_OK;
  CHL_TRY(chl_decompress(&matrix->full, &matrix->compressed));
  matrix->kind = CHL_MATRIX_FULL;
  return CHL_OK;
}

static chl_status extract_sparse(chl_sparse *out, const chl_sparse *matrix, chl_block block) {
  const int32_t rows = (int32_t)matrix->ends.size;
  CHL_TRY(chl_check_block(block, rows, matrix->cols));
  chl_sparse_reset(out, matrix->cols);
  for (int32_t row = 0; row < block.rows; row++) {
    CHL_TRY(chl_sparse_add_row(out, matrix, (size_t)chl_block_row(block, row, rows)));
  }
  return CHL_OK;
}

chl_status chl_general_extract_rows(chl_general_matrix *out, const chl_general_matrix *matrix,
                                    int32_t first_row, int32_t rows) {
  const chl_block block = {first_row, rows, 0, chl_general_cols(matrix)};
  out->kind = matrix->kind;
  switch (matrix->kind) {
    case CHL_MATRIX_COMPRESSED:
      return chl_compressed_extract(&out->compressed, &matrix->compressed, block);
    case CHL_MATRIX_SPARSE: return extract_sparse(&out->sparse, &matrix->sparse, block);
    default: return chl_matrix_extract(&out->full, &matrix->full, block);
  }
}

static chl_status stack_sparse(chl_sparse *out, const chl_general_matrix *const *parts,
                               size_t count, int32_t cols) {
  chl_sparse_reset(out, cols);
  for (size_t i = 0; i < count; i++) {
    for (int32_t row = 0; row < chl_general_rows(parts[i]); row++) {
      CHL_TRY(chl_sparse_add_row(out, &parts[i]->sparse, (size_t)row));
    }
  }
  return CHL_OK;
}

chl_status chl_general_stack(chl_general_matrix *out, const chl_general_matrix *const *parts,
                             size_t count) {
  int64_t rows = 0;
  int32_t cols = 0;
  bool all_sparse = true;
  for (size_t i = 0; i < count; i++) {
    if (chl_general_rows(parts[i]) == 0) continue;
    if (rows > 0 && chl_general_cols(parts[i]) != cols) {
      return chl_fail(CHL_INVALID, "cannot stack matrices of %d and %d columns", cols,
                      chl_general_cols(parts[i]));
    }
    rows += chl_general_rows(parts[i]);
    cols = chl_general_cols(parts[i]);
    all_sparse &= parts[i]->kind == CHL_MATRIX_SPARSE;
    if (rows > INT32_MAX) return chl_fail(CHL_LIMIT, "a matrix cannot have 2^31 rows");
  }
  out->kind = all_sparse ? CHL_MATRIX_SPARSE : CHL_MATRIX_FULL;
  if (all_sparse) return stack_sparse(&out->sparse, parts, count, cols);
  CHL_TRY(chl_matrix_resize(&out->full, (int32_t)rows, cols));
  int32_t row = 0;
  for (size_t i = 0; cols > 0 && i < count; row += chl_general_rows(parts[i++])) {
    chl_general_expand_to(chl_matrix_row(&out->full, row), (size_t)cols, parts[i]);
  }
  return CHL_OK;
}

chl_status chl_read_general_matrix(chl_general_matrix *matrix, chl_input *in) {
  const int first = in->binary ? chl_input_peek(in) : chl_skip_space(in);
  if (first == 'C' && in->binary) {
    matrix->kind = CHL_MATRIX_COMPRESSED;
    return chl_read_compressed(&matrix->compressed, in);
  }
  if (first == (in->binary ? 'S' : 'r')) {
    matrix->kind = CHL_MATRIX_SPARSE;
    return chl_read_sparse_matrix(&matrix->sparse, in);
  }
  matrix->kind = CHL_MATRIX_FULL;
  return chl_read_matrix(&matrix->full, in);
}

static void write_decompressed(chl_output *out, const chl_compressed *matrix) {
  chl_matrix full = {0};
  if (chl_decompress(&full, matrix) != CHL_OK) out->status = CHL_NOMEM;
  chl_write_matrix(out, &full);
  chl_matrix_clear(&full);
}

void chl_write_general_matrix(chl_output *out, const chl_general_matrix *matrix) {
  if (chl_general_rows(matrix) == 0) {
    chl_write_matrix(out, &(chl_matrix){0});
    return;
  }
  switch (matrix->kind) {
    case CHL_MATRIX_COMPRESSED:
      (out->binary ? chl_write_compressed : write_decompressed)(out, &matrix->compressed);
      break;
    case CHL_MATRIX_SPARSE: chl_write_sparse_matrix(out, &matrix->sparse); break;
    default: chl_write_matrix(out, &matrix->full);
  }
}

static chl_status read_record(void *object, chl_input *in) {
  CHL_TRY(chl_read_header(in));
  CHL_TRY(chl_read_general_matrix(object, in));
  return chl_expect_file_end(in, "nothing after the matrix");
}

static chl_status write_record(chl_output *out, const void *object) {
  chl_write_header(out);
  chl_write_general_matrix(out, object);
  return CHL_OK;
}

static void clear_record(void *object) { chl_general_clear(object); }

// As in Kaldi, a range of any kind of matrix is full.
static chl_status select_block(void *out, void *whole, const char *range) {
  chl_general_matrix *part = out, *matrix = whole;
  if (matrix->kind != CHL_MATRIX_FULL) CHL_TRY(chl_general_expand(&matrix->full, matrix));
  part->kind = matrix->kind = CHL_MATRIX_FULL;
  return chl_matrix_codec.select(&part->full, &matrix->full, range);
}

const chl_codec chl_general_matrix_codec = {
    "matrix", sizeof(chl_general_matrix), read_record, write_record, clear_record, select_block,
};
