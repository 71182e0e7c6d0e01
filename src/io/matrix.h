// Dense matrices and vectors. Reading takes Kaldi's float, double, text and compressed forms.
#ifndef CHL_IO_MATRIX_H
#define CHL_IO_MATRIX_H

#include "io/codec.h"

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

// Inside an object, so with no "\0B" header.
CHL_MUST_USE chl_status chl_read_matrix(chl_matrix *matrix, chl_input *in);
CHL_MUST_USE chl_status chl_read_vector(chl_floats *vector, chl_input *in);
void chl_write_matrix(chl_output *out, const chl_matrix *matrix);
void chl_write_vector(chl_output *out, const float *values, size_t count);

extern const chl_codec chl_matrix_codec;  // chl_matrix
extern const chl_codec chl_vector_codec;  // chl_floats

#endif
