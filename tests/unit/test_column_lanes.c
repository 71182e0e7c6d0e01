// Wide compressed matrices expand in vector lanes, and single columns by the plain formula.
#include <math.h>

#include "base/random.h"
#include "io/column_lanes.h"
#include "support/check.h"

// Half have under eight rows, which a processor with AVX-512 leaves to the narrower routine.
static void randomise(chl_compressed *matrix, chl_random *random) {
  const int32_t rows = 4 + (int32_t)chl_random_below(random, chl_random_below(random, 2) ? 4 : 300);
  const int32_t cols = 8 + (int32_t)chl_random_below(random, 20);
  assert_ok(chl_compressed_resize(matrix, CHL_FORM_COLUMNS, rows, cols));
  matrix->range = (float)pow(10, 44 * chl_random_uniform(random) - 19);
  matrix->min = matrix->range * (float)chl_random_normal(random);
  for (size_t i = 0; i < matrix->bytes.size; i++) {
    matrix->bytes.data[i] = (uint8_t)chl_random_bits(random);
  }
}

static void copy_column(chl_compressed *out, const chl_compressed *matrix, int32_t col) {
  assert_ok(chl_compressed_resize(out, CHL_FORM_COLUMNS, matrix->rows, 1));
  out->min = matrix->min;
  out->range = matrix->range;
  memcpy(out->bytes.data, matrix->bytes.data + (size_t)col * CHL_COLUMN_HEADER_SIZE,
         CHL_COLUMN_HEADER_SIZE);
  memcpy(chl_column_bytes(out, 0), chl_column_bytes(matrix, col), (size_t)matrix->rows);
}

static void test_lanes_give_the_bits_of_the_plain_formula(UNUSED_STATE) {
  chl_random random = {1};
  chl_compressed matrix = {0}, column = {0};
  chl_matrix fast = {0}, plain = {0};
  for (int trial = 0; trial < 2000; trial++) {
    randomise(&matrix, &random);
    assert_true(chl_suits_column_lanes(&matrix));
    assert_ok(chl_decompress(&fast, &matrix));
    assert_ok(chl_matrix_resize(&plain, matrix.rows, matrix.cols));
    for (int32_t col = 0; col < matrix.cols; col++) {
      copy_column(&column, &matrix, col);
      chl_decompress_to(plain.values.data + col, (size_t)matrix.cols, &column);
    }
    assert_memory_equal(fast.values.data, plain.values.data, plain.values.size * sizeof(float));
  }
  chl_compressed_clear(&matrix);
  chl_compressed_clear(&column);
  chl_matrix_clear(&fast);
  chl_matrix_clear(&plain);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_lanes_give_the_bits_of_the_plain_formula),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
