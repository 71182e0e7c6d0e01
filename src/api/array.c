// The numbers of matrices, vectors and lists of integers.
#include <inttypes.h>

#include "chainlat/table.h"
#include "io/matrix.h"

static chl_status not_an_array(int32_t type) {
  return chl_fail(CHL_INVALID, "objects of type %d are not arrays", type);
}

chl_status chl_array_get(chl_array *out, int32_t type, const void *object) {
  if (type == CHL_TYPE_MATRIX) {
    const chl_matrix *matrix = object;
    *out = (chl_array){matrix->values.data, matrix->rows, matrix->cols};
  } else if (type == CHL_TYPE_VECTOR) {
    const chl_floats *vector = object;
    *out = (chl_array){vector->data, 1, (int64_t)vector->size};
  } else if (type == CHL_TYPE_INTEGERS) {
    const chl_ints *integers = object;
    *out = (chl_array){integers->data, 1, (int64_t)integers->size};
  } else {
    return not_an_array(type);
  }
  return CHL_OK;
}

static chl_status set_matrix(chl_matrix *matrix, const chl_array *array) {
  // Kaldi refuses a matrix that has rows but no columns, or the reverse.
  if (array->rows == 0 || array->cols == 0) return chl_matrix_resize(matrix, 0, 0);
  CHL_TRY(chl_matrix_resize(matrix, (int32_t)array->rows, (int32_t)array->cols));
  memcpy(matrix->values.data, array->data, matrix->values.size * sizeof(float));
  return CHL_OK;
}

chl_status chl_array_set(void *out, int32_t type, const chl_array *array) {
  const int64_t rows = array->rows, cols = array->cols;
  const bool fits = rows >= 0 && rows <= INT32_MAX && cols >= 0 && cols <= INT32_MAX;
  if (!fits || (type != CHL_TYPE_MATRIX && rows != 1)) {
    return chl_fail(CHL_INVALID, "this type cannot hold %" PRId64 " x %" PRId64 " numbers", rows,
                    cols);
  }
  if (type == CHL_TYPE_MATRIX) return set_matrix(out, array);
  if (type == CHL_TYPE_VECTOR) return chl_vec_assign((chl_floats *)out, array->data, (size_t)cols);
  if (type == CHL_TYPE_INTEGERS) return chl_vec_assign((chl_ints *)out, array->data, (size_t)cols);
  return not_an_array(type);
}
