// Matrices, against files that Kaldi's copy-matrix and copy-feats made from matrices.ark.
#include <math.h>

#include "base/macros.h"
#include "base/random.h"
#include "io/general_matrix.h"
#include "support/check.h"
#include "support/files.h"
#include "support/tables.h"

#define STORED "root/tests/data/io/"

static void text_is_kaldi_s(UNUSED_STATE) {
  assert_ok(copy_table("ark:" STORED "matrices.ark", "ark,t:out", &chl_matrix_codec));
  assert_same_files("out", STORED "matrices.txt");
}

static chl_status compress_all(chl_writer *writer, chl_compression method) {
  chl_reader *reader;
  chl_matrix matrix = {0};
  chl_general_matrix packed = {.kind = CHL_MATRIX_COMPRESSED};
  const char *key;
  chl_status status = chl_reader_open(&reader, "ark:" STORED "matrices.ark", &chl_matrix_codec, 0);
  while (status == CHL_OK && (status = chl_reader_next(&key, &matrix, reader)) == CHL_OK) {
    status = chl_compress(&packed.compressed, &matrix, method);
    if (status == CHL_OK) status = chl_writer_put(writer, key, &packed);
  }
  chl_matrix_clear(&matrix);
  chl_general_clear(&packed);
  return chl_reader_close(reader, status);
}

static chl_status compress_by_every_method(void) {
  chl_writer *writer;
  chl_status status = chl_writer_open(&writer, "ark:out", &chl_general_matrix_codec, 0);
  for (int method = 1; status == CHL_OK && method <= CHL_COMPRESS_UNIT; method++) {
    status = compress_all(writer, method);
  }
  return chl_writer_close(writer, status);
}

static void compression_has_kaldi_s_bits(UNUSED_STATE) {
  fail_each_allocation(compress_by_every_method);
  assert_same_files("out", STORED "compressed.ark");
}

static void decompression_has_kaldi_s_bits(UNUSED_STATE) {
  assert_ok(copy_table("ark:" STORED "compressed.ark", "ark:out", &chl_matrix_codec));
  assert_same_files("out", STORED "decompressed.ark");
}

static void compressed_matrices_are_copied_as_they_are(UNUSED_STATE) {
  assert_ok(copy_table("ark:" STORED "compressed.ark", "ark:out", &chl_general_matrix_codec));
  assert_same_files("out", STORED "compressed.ark");
  assert_ok(copy_table("ark:" STORED "compressed.ark", "ark,t:out", &chl_general_matrix_codec));
  assert_ok(copy_table("ark:" STORED "decompressed.ark", "ark,t:full", &chl_matrix_codec));
  assert_same_files("out", "full");
}

// One column alone takes the plain route; the first two rows give it the whole matrix's range.
static void columns_are_compressed_alike_together_and_alone(UNUSED_STATE) {
  chl_random random = {1};
  chl_matrix matrix = {0}, column = {0};
  chl_compressed together = {0}, alone = {0};
  for (int trial = 0; trial < 200; trial++) {
    assert_ok(chl_matrix_resize(&matrix, 5 + trial, 8 + trial % 13));
    const double centre = trial % 3 == 0 ? 1000 : 0, spread = trial % 2 == 0 ? 1 : 1e-4;
    for (size_t i = 0; i < matrix.values.size; i++) {
      const size_t row = i / (size_t)matrix.cols;
      const double offset = row < 2 ? 18.0 * (double)row - 9 : chl_random_normal(&random);
      matrix.values.data[i] = (float)(centre + spread * offset);
    }
    assert_ok(chl_compress(&together, &matrix, CHL_COMPRESS_FEATURES));
    for (int32_t col = 0; col < matrix.cols; col++) {
      assert_ok(chl_matrix_extract(&column, &matrix, (chl_block){0, matrix.rows, col, 1}));
      assert_ok(chl_compress(&alone, &column, CHL_COMPRESS_FEATURES));
      assert_memory_equal(together.bytes.data + col * CHL_COLUMN_HEADER_SIZE, alone.bytes.data,
                          CHL_COLUMN_HEADER_SIZE);
      assert_memory_equal(chl_column_bytes(&together, col), chl_column_bytes(&alone, 0),
                          matrix.rows);
    }
  }
  chl_matrix_clear(&matrix);
  chl_matrix_clear(&column);
  chl_compressed_clear(&together);
  chl_compressed_clear(&alone);
}

static void what_is_not_finite_is_not_compressed(UNUSED_STATE) {
  float values[] = {1, NAN, 2};
  const chl_matrix matrix = {1, 3, {values, 3, 3}};
  chl_compressed out = {0};
  assert_fails(chl_compress(&out, &matrix, CHL_COMPRESS_FEATURES), CHL_INVALID, "NaN");
  values[1] = INFINITY;
  assert_fails(chl_compress(&out, &matrix, CHL_COMPRESS_AUTOMATIC), CHL_INVALID, "infinite");
  chl_compressed_clear(&out);
}

static void blocks_equal_those_of_the_full_matrix(UNUSED_STATE) {
  static const chl_block blocks[] = {{0, 37, 0, 11}, {5, 8, 2, 9},  {-3, 45, 10, 1},
                                     {-20, 9, 0, 3}, {50, 9, 1, 2}, {30, 7, 0, 11}};
  chl_matrix full = {0}, expected = {0}, got = {0};
  chl_compressed whole = {0}, part = {0};
  for (int method = CHL_COMPRESS_FEATURES; method <= CHL_COMPRESS_ONE_BYTE; method++) {
    assert_ok(chl_read_file(&full, &chl_matrix_codec, STORED "matrices.ark:9", 0));
    assert_ok(chl_compress(&whole, &full, method));
    assert_ok(chl_decompress(&full, &whole));
    for (const chl_block *block = blocks; block < blocks + CHL_COUNT(blocks); block++) {
      assert_ok(chl_compressed_extract(&part, &whole, *block));
      assert_ok(chl_decompress(&got, &part));
      assert_ok(chl_matrix_extract(&expected, &full, *block));
      const bool recompressed = block->rows < 8 && whole.form == CHL_FORM_COLUMNS;
      assert_int_equal(part.form, recompressed ? CHL_FORM_TWO_BYTES : whole.form);
      assert_true(got.rows == block->rows && got.cols == block->cols);
      for (size_t i = 0; i < got.values.size; i++) {
        assert_near(got.values.data[i], expected.values.data[i],
                    recompressed ? part.range / 65535 : 0);
      }
    }
  }
  assert_fails(chl_compressed_extract(&part, &whole, (chl_block){0, 1, 5, 7}), CHL_INVALID,
               "37 x 11");
  chl_matrix_clear(&full);
  chl_matrix_clear(&expected);
  chl_matrix_clear(&got);
  chl_compressed_clear(&whole);
  chl_compressed_clear(&part);
}

static chl_status copy_listed(void) {
  return copy_table("scp:list", "ark,t:out", &chl_general_matrix_codec);
}

static void ranges_select_rows_and_columns(UNUSED_STATE) {
  put_text("m", "[ 1 2 3 ; 4 5 6 ; 7 8 9 ]");
  put_text("v", "[ 1 2 3 ]");
  put_text("list", "a m[1:1]\nb m[:,1:2]\nc m:0[2:5,0:0]\n");
  fail_each_allocation(copy_listed);
  assert_file_is("out", "a  [\n  4 5 6 ]\nb  [\n  2 3 \n  5 6 \n  8 9 ]\nc  [\n  7 ]\n");
  put_text("list", "a v[1:2]\n");
  assert_ok(copy_table("scp:list", "ark,t:out", &chl_vector_codec));
  assert_file_is("out", "a  [ 2 3 ]\n");

  static const char *const bad[] = {"m[0:6]", "m[3:3]", "m[2:1]", "m[:,0:3]",
                                    "m[]",    "m[1]",   "m[-1:1]"};
  chl_matrix matrix = {0};
  for (size_t i = 0; i < CHL_COUNT(bad); i++) {
    assert_fails(chl_read_file(&matrix, &chl_matrix_codec, bad[i], 0), CHL_FORMAT, "3 x 3 matrix");
  }
}

static void the_segments_of_one_matrix_cost_one_reading(UNUSED_STATE) {
#define LOGGED "echo >>log; echo [ 1 2 3 ] |"
  put_text("list", "a " LOGGED "[0:0]\nb " LOGGED "[1:2]\nc echo [ 4 ] |[0:0]\n");
  assert_ok(copy_table("scp:list", "ark,t:out", &chl_vector_codec));
  assert_file_is("out", "a  [ 1 ]\nb  [ 2 3 ]\nc  [ 4 ]\n");
  assert_file_is("log", "\n");
}

static void doubles_are_narrowed(UNUSED_STATE) {
  static const char bytes[] = "a \0BDM \4\1\0\0\0\4\2\0\0\0\0\0\0\0\0\0\xe0\x3f\0\0\0\0\0\0\0\xc0";
  put_bytes("in", bytes, sizeof bytes - 1);
  assert_ok(copy_table("ark:in", "ark,t:out", &chl_matrix_codec));
  assert_file_is("out", "a  [\n  0.5 -2 ]\n");
}

static void false_sizes_are_refused(UNUSED_STATE) {
  static const char full[] = "a \0BFM \4\xff\xff\xff\x7f\4\xff\xff\xff\x7f";
  static const char compressed[] = "a \0BCM2 \0\0\0\0\0\0\0\0\xff\xff\xff\x7f\xff\xff\xff\x7f";
  put_bytes("in", full, sizeof full - 1);
  assert_fails(copy_table("ark:in", "", &chl_matrix_codec), CHL_FORMAT, "that should follow");
  assert_fails(copy_table("ark:cat in |", "", &chl_matrix_codec), CHL_FORMAT, "ends early");
  put_bytes("in", compressed, sizeof compressed - 1);
  assert_fails(copy_table("ark:in", "", &chl_matrix_codec), CHL_FORMAT, "ends early");
  put_text("in", "a rows=1 dim=2 [ 2 1 ]");
  assert_fails(copy_table("ark:in", "", &chl_general_matrix_codec), CHL_FORMAT, "has index 2");
}

static void assert_text(const chl_general_matrix *matrix, const char *text) {
  assert_ok(chl_write_file("out", &chl_general_matrix_codec, matrix, false, 0));
  assert_file_is("out", text);
}

static void kinds_are_stacked_and_padded(UNUSED_STATE) {
  chl_general_matrix sparse = {0}, full = {0}, out = {0};
  put_text("in", "rows=2 dim=2 [ 1 5 ] dim=2 [ ]");
  assert_ok(chl_read_file(&sparse, &chl_general_matrix_codec, "in", 0));
  put_text("in", "[ 1 2 ]");
  assert_ok(chl_read_file(&full, &chl_general_matrix_codec, "in", 0));
  assert_ok(chl_general_extract_rows(&out, &sparse, -1, 2));
  assert_text(&out, "rows=2 dim=2 [ 1 5 ] dim=2 [ 1 5 ] \n");
  assert_ok(chl_general_stack(&out, (const chl_general_matrix *[]){&sparse, &sparse}, 2));
  assert_text(&out, "rows=4 dim=2 [ 1 5 ] dim=2 [ ] dim=2 [ 1 5 ] dim=2 [ ] \n");
  assert_ok(chl_general_compress(&full, CHL_COMPRESS_UINT8));
  assert_ok(chl_general_stack(&out, (const chl_general_matrix *[]){&sparse, &full}, 2));
  assert_text(&out, " [\n  0 5 \n  0 0 \n  1 2 ]\n");
  chl_general_clear(&sparse);
  chl_general_clear(&full);
  chl_general_clear(&out);
}

static void a_text_file_holds_one_matrix_or_vector(UNUSED_STATE) {
  chl_matrix matrix = {0};
  chl_general_matrix general = {0};
  chl_floats vector = {0};
  put_text("one", "[ 1 2 ]\r\n\r\n");
  assert_ok(chl_read_file(&vector, &chl_vector_codec, "one", 0));
  assert_int_equal(vector.size, 2);
  put_text("two", "[ 1 2 ]\n[ 3 4 ]\n");
  assert_ok(chl_read_file(&matrix, &chl_matrix_codec, "two:0", 0));
  assert_fails(chl_read_file(&vector, &chl_vector_codec, "two", 0), CHL_FORMAT, "two, line 2");
  assert_fails(chl_read_file(&matrix, &chl_matrix_codec, "two", 0), CHL_FORMAT, "two, line 2");
  assert_fails(chl_read_file(&general, &chl_general_matrix_codec, "two", 0), CHL_FORMAT,
               "nothing after the matrix");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(text_is_kaldi_s),
      cmocka_unit_test(compression_has_kaldi_s_bits),
      cmocka_unit_test(decompression_has_kaldi_s_bits),
      cmocka_unit_test(compressed_matrices_are_copied_as_they_are),
      cmocka_unit_test(columns_are_compressed_alike_together_and_alone),
      cmocka_unit_test(what_is_not_finite_is_not_compressed),
      cmocka_unit_test(blocks_equal_those_of_the_full_matrix),
      cmocka_unit_test(ranges_select_rows_and_columns),
      cmocka_unit_test(the_segments_of_one_matrix_cost_one_reading),
      cmocka_unit_test(doubles_are_narrowed),
      cmocka_unit_test(false_sizes_are_refused),
      cmocka_unit_test(a_text_file_holds_one_matrix_or_vector),
      cmocka_unit_test(kinds_are_stacked_and_padded),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
