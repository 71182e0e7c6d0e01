// Matrices and vectors in every form, then compression, blocks, ranges and stacking. The input is
// an archive, whose keys serve as ranges.
#include "io/archive.h"
#include "io/general_matrix.h"
#include "table_checks.h"

enum { MAX_RECORDS = 3, MAX_VALUES = 1 << 12 };

static void check_compression(const chl_matrix *full, chl_compression method) {
  chl_compressed compressed = {0};
  chl_matrix restored = {0};
  if (chl_compress(&compressed, full, method) == CHL_OK) {
    fuzz_expect(chl_decompress(&restored, &compressed) == CHL_OK);
    fuzz_expect(restored.values.size == full->values.size);
  }
  chl_compressed_clear(&compressed);
  chl_matrix_clear(&restored);
}

static void check_blocks(const chl_general_matrix *matrix, uint64_t choice) {
  chl_general_matrix part = {0}, stacked = {0};
  const int32_t first = (int32_t)(choice % 16) - 4, rows = (int32_t)(choice / 16 % 16);
  if (chl_general_extract_rows(&part, matrix, first, rows) == CHL_OK) {
    const chl_general_matrix *const parts[] = {&part, matrix};
    fuzz_expect(chl_general_stack(&stacked, parts, 2) == CHL_OK);
    fuzz_expect(chl_general_rows(&stacked) == chl_general_rows(&part) + chl_general_rows(matrix));
  }
  chl_general_clear(&part);
  chl_general_clear(&stacked);
}

static void check_range(void *whole, const chl_codec *codec, const char *range) {
  void *part = chl_alloc_zeroed(1, codec->size);
  if (codec->select(part, whole, range) == CHL_OK) fuzz_check_object(part, codec);
  codec->clear(part);
  chl_free(part);
}

static void check_matrix(void *object, const chl_chars *key) {
  chl_general_matrix *matrix = object;
  if ((int64_t)chl_general_rows(matrix) * chl_general_cols(matrix) > MAX_VALUES) return;
  const uint64_t choice = (uint8_t)key->data[0] * 7U + (uint8_t)key->data[key->size - 1];
  fuzz_check_object(matrix, &chl_general_matrix_codec);
  check_blocks(matrix, choice);
  chl_matrix full = {0};
  fuzz_expect(chl_general_expand(&full, matrix) == CHL_OK);
  check_compression(&full, (chl_compression)(CHL_COMPRESS_AUTOMATIC + choice % CHL_COMPRESS_UNIT));
  chl_matrix_clear(&full);
  check_range(matrix, &chl_general_matrix_codec, key->data);
}

static void check_vector(void *vector, const chl_chars *key) {
  fuzz_check_object(vector, &chl_vector_codec);
  check_range(vector, &chl_vector_codec, key->data);
}

static void read_archive(const uint8_t *data, size_t size, const chl_codec *codec,
                         void (*check)(void *object, const chl_chars *key)) {
  chl_archive archive = {0};
  chl_input_open_memory(&archive.in, data, size);
  void *object = chl_alloc_zeroed(1, codec->size);
  for (int i = 0; i < MAX_RECORDS && chl_archive_next(object, &archive, codec) == CHL_OK; i++) {
    if (check != NULL) check(object, &archive.key);
  }
  fuzz_expect(chl_archive_close(&archive, CHL_OK) == CHL_OK);
  codec->clear(object);
  chl_free(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  read_archive(data, size, &chl_general_matrix_codec, check_matrix);
  read_archive(data, size, &chl_vector_codec, check_vector);
  read_archive(data, size, &chl_matrix_codec, NULL);
  return 0;
}
