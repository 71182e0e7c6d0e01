// A graph frozen as it is read, which must equal the one frozen afterwards, and a search over it.
#include "fst/io.h"
#include "search_checks.h"
#include "table_checks.h"

static void compare_with_plain_reading(const chl_frozen_graph *frozen, chl_input in) {
  chl_fst graph = {0};
  chl_frozen_graph plain = {0};
  fuzz_expect(chl_fst_codec.read(&graph, &in) == CHL_OK);
  fuzz_expect(chl_freeze_graph(&plain, &graph, NULL) == CHL_OK);
  fuzz_expect(plain.start == frozen->start && plain.max_height == frozen->max_height);
  fuzz_expect(plain.states.size == frozen->states.size && plain.arcs.size == frozen->arcs.size);
  fuzz_expect(memcmp(plain.labels.data, frozen->labels.data,
                     plain.labels.size * sizeof(chl_arc_labels)) == 0);
  chl_frozen_graph_clear(&plain);
  chl_fst_clear(&graph);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  chl_input in;
  chl_input_open_memory(&in, data, size);
  in.holds_one_object = true;
  const chl_input start = in;
  chl_decoder decoder = {0};
  if (chl_frozen_graph_codec.read(&(chl_graph_to_freeze){&decoder.graph, NULL}, &in) == CHL_OK) {
    compare_with_plain_reading(&decoder.graph, start);
    fuzz_expect(chl_decoder_use_graph(&decoder, NULL, (chl_span){0}) == CHL_OK);
    fuzz_search(&decoder, NULL, chl_hash(data, size));
  }
  chl_decoder_clear(&decoder);
  return 0;
}
