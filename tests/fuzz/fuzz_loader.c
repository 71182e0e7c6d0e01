// An archive of examples, through the public loader and the getters that Python uses.
#include <stdio.h>

#include "base/intern.h"
#include "chainlat/chainlat.h"
#include "table_checks.h"

// Reading every byte lets the sanitizer check the sizes that a minibatch claims.
static void touch(const void *data, size_t count, size_t size) {
  const volatile uint64_t hash = data != NULL ? chl_hash(data, count * size) : 0;
  (void)hash;
}

static void load(const char *table, uint64_t choice) {
  const chl_loader_config config = {.size = sizeof config,
                                    .rspecifiers = (const char *[]){table, table},
                                    .num_rspecifiers = 2,
                                    .minibatch_size = "1:3",
                                    .shuffle_buffer = choice & 3,
                                    .seed = choice,
                                    .left_context = choice & 4 ? CHL_STORED_CONTEXT : 5,
                                    .right_context = choice & 8 ? CHL_STORED_CONTEXT : 0,
                                    .num_ranks = choice & 16 ? 2 : 1,
                                    .frame_shift = choice & 32,
                                    .apply_deriv_weights = true};
  chl_loader *loader;
  fuzz_expect(chl_loader_new(&loader, &config) == CHL_OK);
  for (chl_minibatch b = {.size = sizeof b}; chl_loader_next(&b, loader) == CHL_OK;) {
    const size_t count = (size_t)b.num_sequences;
    const size_t floats = count * (size_t)b.input_frames * (size_t)b.feature_dim;
    float *features = malloc(floats * sizeof *features);
    if (chl_loader_get_features(features, loader) == CHL_OK) touch(features, floats, sizeof(float));
    free(features);
    touch(b.ivectors, count * (size_t)b.ivector_dim, sizeof(float));
    touch(b.deriv_weights, count * (size_t)b.num_frames, sizeof(float));
    touch(b.packed, b.packed_size, 1);
  }
  chl_loader_free(loader);
}

static void expand_inputs(const chl_example *example) {
  for (size_t i = 0;; i++) {
    chl_example_input_info input = {.size = sizeof input};
    if (chl_example_get_input(&input, example, i) == CHL_END) return;
    input.features = malloc(1 + (size_t)input.rows * (size_t)input.cols * sizeof(float));
    input.indexes = malloc(1 + (size_t)input.rows * 3 * sizeof(int32_t));
    fuzz_expect(chl_example_get_input(&input, example, i) == CHL_OK);
    free(input.features);
    free(input.indexes);
  }
}

static void read_first(const char *table) {
  void *example;
  chl_table_reader *reader;
  const char *key;
  fuzz_expect(chl_object_new(&example, CHL_TYPE_EXAMPLE) == CHL_OK);
  fuzz_expect(chl_table_reader_open(&reader, table, CHL_TYPE_EXAMPLE, 0) == CHL_OK);
  const chl_status status = chl_table_read(&key, example, reader);
  expand_inputs(example);
  const chl_status closed = chl_table_reader_close(reader);
  fuzz_expect(closed != CHL_OK || status == CHL_OK || status == CHL_END);
  chl_object_free(example, CHL_TYPE_EXAMPLE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char table[64];
  snprintf(table, sizeof table, "ark:%s", fuzz_file(data, size));
  read_first(table);
  load(table, chl_hash(data, size));
  return 0;
}
