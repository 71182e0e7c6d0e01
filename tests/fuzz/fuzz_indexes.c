// The stored index of a table of examples.
#include "egs/table_index.h"
#include "table_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  chl_table_index index = {0};
  chl_input in;
  chl_input_open_memory(&in, data, size);
  if (chl_read_object(&index, &chl_table_index_codec, &in) == CHL_OK) {
    fuzz_expect((size_t)chl_intern_count(&index.paths) == index.stamps.size);
    for (size_t i = 0; i < index.places.size; i++) {
      const chl_example_place *place = &index.places.data[i];
      fuzz_expect(place->offset + place->size <= (uint64_t)index.stamps.data[place->file].size);
    }
    fuzz_check_object(&index, &chl_table_index_codec);
  }
  chl_table_index_clear(&index);
  return 0;
}
