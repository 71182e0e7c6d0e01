// Kaldi's lossy compressed matrices, kept as the bytes that are stored. Compression and
// decompression give the same bits as Kaldi's.
#ifndef CHL_IO_COMPRESSED_H
#define CHL_IO_COMPRESSED_H

#include "io/dense.h"
#include "io/input.h"
#include "io/output.h"

typedef enum {
  CHL_FORM_COLUMNS,    // "CM": four 16-bit quantiles for each column, then each column's bytes.
  CHL_FORM_TWO_BYTES,  // "CM2": row after row, in equal steps over the range.
  CHL_FORM_ONE_BYTE,   // "CM3": likewise.
} chl_compressed_form;

// The values of Kaldi's --compression-method.
typedef enum {
  CHL_COMPRESS_AUTOMATIC = 1,  // Features for more than 8 rows, else two bytes.
  CHL_COMPRESS_FEATURES = 2,
  CHL_COMPRESS_TWO_BYTES = 3,
  CHL_COMPRESS_INT16 = 4,  // Over [-32768, 32767].
  CHL_COMPRESS_ONE_BYTE = 5,
  CHL_COMPRESS_UINT8 = 6,  // Over [0, 255].
  CHL_COMPRESS_UNIT = 7,   // One byte over [0, 1].
} chl_compression;

typedef struct {
  chl_compressed_form form;
  int32_t rows, cols;
  float min, range;
  chl_bytes bytes;
} chl_compressed;

enum { CHL_QUANTILES = 4, CHL_COLUMN_HEADER_SIZE = CHL_QUANTILES * sizeof(uint16_t) };

// In the column form.
static inline uint8_t *chl_column_bytes(const chl_compressed *matrix, int32_t col) {
  return matrix->bytes.data + (size_t)matrix->cols * CHL_COLUMN_HEADER_SIZE +
         (size_t)col * (size_t)matrix->rows;
}

// Sets the form and shape, and leaves the bytes uninitialised.
CHL_MUST_USE chl_status chl_compressed_resize(chl_compressed *matrix, chl_compressed_form form,
                                              int32_t rows, int32_t cols);
CHL_MUST_USE chl_status chl_compressed_copy(chl_compressed *out, const chl_compressed *matrix);
void chl_compressed_clear(chl_compressed *matrix);

// Fails with CHL_INVALID on a NaN or an infinity.
CHL_MUST_USE chl_status chl_compress(chl_compressed *out, const chl_matrix *matrix,
                                     chl_compression method);

CHL_MUST_USE chl_status chl_decompress(chl_matrix *out, const chl_compressed *matrix);
// Writes row r at `out + r * stride`.
void chl_decompress_to(float *out, size_t stride, const chl_compressed *matrix);

// Copies a block without recompressing it. As in Kaldi, fewer than 8 rows of the column form are
// recompressed to two bytes.
CHL_MUST_USE chl_status chl_compressed_extract(chl_compressed *out, const chl_compressed *matrix,
                                               chl_block block);

// Inside an object, in binary. There is no compressed text form.
CHL_MUST_USE chl_status chl_read_compressed(chl_compressed *matrix, chl_input *in);
void chl_write_compressed(chl_output *out, const chl_compressed *matrix);

#endif
