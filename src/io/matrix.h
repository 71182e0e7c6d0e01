// Dense matrices and vectors in files. Reading takes the float, double, text and compressed forms.
#ifndef CHL_IO_MATRIX_H
#define CHL_IO_MATRIX_H

#include "io/codec.h"
#include "io/dense.h"

// Inside an object, so with no "\0B" header.
CHL_MUST_USE chl_status chl_read_matrix(chl_matrix *matrix, chl_input *in);
CHL_MUST_USE chl_status chl_read_vector(chl_floats *vector, chl_input *in);
void chl_write_matrix(chl_output *out, const chl_matrix *matrix);
void chl_write_vector(chl_output *out, const float *values, size_t count);

extern const chl_codec chl_matrix_codec;  // chl_matrix
extern const chl_codec chl_vector_codec;  // chl_floats

#endif
