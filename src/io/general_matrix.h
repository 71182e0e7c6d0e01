// A matrix in whichever form it was stored, as the features inside egs are.
#ifndef CHL_IO_GENERAL_MATRIX_H
#define CHL_IO_GENERAL_MATRIX_H

#include "io/compressed.h"
#include "io/matrix.h"
#include "io/sparse.h"

typedef enum { CHL_MATRIX_FULL, CHL_MATRIX_COMPRESSED, CHL_MATRIX_SPARSE } chl_matrix_kind;

// Only the member that `kind` names is meaningful; the others keep their memory for reuse.
typedef struct {
  chl_matrix_kind kind;
  chl_matrix full;
  chl_compressed compressed;
  chl_sparse sparse;
} chl_general_matrix;

int32_t chl_general_rows(const chl_general_matrix *matrix);
int32_t chl_general_cols(const chl_general_matrix *matrix);

// In every function here, `out` must differ from the inputs.
CHL_MUST_USE chl_status chl_general_copy(chl_general_matrix *out, const chl_general_matrix *matrix);
void chl_general_clear(chl_general_matrix *matrix);

// Writes every value, row r at `out + r * stride`.
void chl_general_expand_to(float *out, size_t stride, const chl_general_matrix *matrix);
CHL_MUST_USE chl_status chl_general_expand(chl_matrix *out, const chl_general_matrix *matrix);

// Compresses a full matrix in place, and leaves the other kinds alone.
CHL_MUST_USE chl_status chl_general_compress(chl_general_matrix *matrix, chl_compression method);
// Makes a compressed matrix full in place, and leaves the other kinds alone.
CHL_MUST_USE chl_status chl_general_decompress(chl_general_matrix *matrix);

// Copies rows, keeping the kind. Rows beyond either end repeat the nearest.
CHL_MUST_USE chl_status chl_general_extract_rows(chl_general_matrix *out,
                                                 const chl_general_matrix *matrix,
                                                 int32_t first_row, int32_t rows);

// Puts matrices one below another. The result is sparse if all are, and otherwise full.
CHL_MUST_USE chl_status chl_general_stack(chl_general_matrix *out,
                                          const chl_general_matrix *const *parts, size_t count);

// Inside an object.
CHL_MUST_USE chl_status chl_read_general_matrix(chl_general_matrix *matrix, chl_input *in);
void chl_write_general_matrix(chl_output *out, const chl_general_matrix *matrix);

extern const chl_codec chl_general_matrix_codec;  // chl_general_matrix

#endif
