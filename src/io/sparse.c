#include "io/sparse.h"

#include "io/text.h"
#include "io/token.h"

chl_status chl_sparse_add_row(chl_sparse *sparse, const chl_sparse *from, size_t row) {
  const size_t begin = chl_sparse_begin(from, row), count = from->ends.data[row] - begin;
  if (count > 0) CHL_TRY(chl_vec_append(&sparse->entries, from->entries.data + begin, count));
  return chl_sparse_end_row(sparse);
}

void chl_sparse_reset(chl_sparse *sparse, int32_t cols) {
  sparse->entries.size = sparse->ends.size = 0;
  sparse->cols = cols;
}

void chl_sparse_clear(chl_sparse *sparse) {
  chl_vec_clear(&sparse->entries);
  chl_vec_clear(&sparse->ends);
  sparse->cols = 0;
}

// A count and the pairs, or in text "[ 3 0.5 7 0.5 ]".
static chl_status read_row(chl_sparse *sparse, chl_input *in) {
  int32_t count = 0;
  if (in->binary) {
    CHL_TRY(chl_read_count(&count, in));
  } else {
    CHL_TRY(chl_expect_char(in, '['));
  }
  while (in->binary ? count-- > 0 : chl_skip_space(in) != ']') {
    chl_sparse_entry entry;
    CHL_TRY(chl_read_int32(&entry.index, in));
    CHL_TRY(chl_read_float(&entry.value, in));
    CHL_TRY(chl_vec_push(&sparse->entries, entry));
  }
  if (!in->binary) in->next++;
  return chl_sparse_end_row(sparse);
}

static void write_row(chl_output *out, const chl_sparse *sparse, size_t row) {
  const size_t begin = chl_sparse_begin(sparse, row), end = sparse->ends.data[row];
  if (out->binary) {
    chl_write_int32(out, (int32_t)(end - begin));
  } else {
    chl_output_text(out, "[ ");
  }
  for (size_t i = begin; i < end; i++) {
    chl_write_int32(out, sparse->entries.data[i].index);
    chl_write_float(out, sparse->entries.data[i].value);
  }
  if (!out->binary) chl_output_text(out, "] ");
}

// A token and a count, or in text a label such as "rows=" joined to the count.
static chl_status read_size(int32_t *out, chl_input *in, const char *token, const char *label) {
  if (in->binary) CHL_TRY(chl_expect_token(in, token));
  for (const char *c = label; !in->binary && *c != '\0'; c++) CHL_TRY(chl_expect_char(in, *c));
  return chl_read_count(out, in);
}

static void write_size(chl_output *out, int32_t size, const char *token, const char *label) {
  if (out->binary) {
    chl_write_token(out, token);
  } else {
    chl_output_text(out, label);
  }
  chl_write_int32(out, size);
}

chl_status chl_read_sparse_matrix(chl_sparse *matrix, chl_input *in) {
  chl_sparse_reset(matrix, 0);
  int32_t rows, cols;
  CHL_TRY(read_size(&rows, in, "SM", "rows="));
  for (int32_t row = 0; row < rows; row++) {
    CHL_TRY(read_size(&cols, in, "SV", "dim="));
    if (row > 0 && cols != matrix->cols) {
      return chl_fail(CHL_FORMAT, "sparse row %d has dimension %d, not %d", row, cols,
                      matrix->cols);
    }
    matrix->cols = cols;
    CHL_TRY(read_row(matrix, in));
  }
  for (size_t i = 0; i < matrix->entries.size; i++) {
    const int32_t index = matrix->entries.data[i].index;
    if (index >= 0 && index < matrix->cols) continue;
    return chl_fail(CHL_FORMAT, "a sparse matrix of %d columns has index %d", matrix->cols, index);
  }
  return CHL_OK;
}

void chl_write_sparse_matrix(chl_output *out, const chl_sparse *matrix) {
  write_size(out, (int32_t)matrix->ends.size, "SM", "rows=");
  for (size_t row = 0; row < matrix->ends.size; row++) {
    write_size(out, matrix->cols, "SV", "dim=");
    write_row(out, matrix, row);
  }
  if (!out->binary) chl_output_char(out, '\n');
}

static chl_status read_posterior(void *object, chl_input *in) {
  chl_sparse_reset(object, 0);
  CHL_TRY(chl_read_header(in));
  int32_t frames = 0;
  if (in->binary) CHL_TRY(chl_read_count(&frames, in));
  while (in->binary ? frames-- > 0 : !chl_accept_line_end(in)) CHL_TRY(read_row(object, in));
  return CHL_OK;
}

static chl_status write_posterior(chl_output *out, const void *object) {
  const chl_sparse *posterior = object;
  chl_write_header(out);
  if (out->binary) chl_write_int32(out, (int32_t)posterior->ends.size);
  for (size_t frame = 0; frame < posterior->ends.size; frame++) write_row(out, posterior, frame);
  if (!out->binary) chl_output_char(out, '\n');
  return CHL_OK;
}

static void clear_posterior(void *object) { chl_sparse_clear(object); }

const chl_codec chl_posterior_codec = {
    "posterior", sizeof(chl_sparse), read_posterior, write_posterior, clear_posterior, NULL,
};
