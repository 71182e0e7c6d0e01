// L and G as text, parted by a byte of 1, compiled for the system of data/sample.
#include "fst/io.h"
#include "graph/hclg.h"
#include "graph_checks.h"

static bool read_graph(chl_fst *fst, const uint8_t *data, size_t size) {
  chl_input in;
  chl_input_open_memory(&in, data, size);
  return chl_read_fst_text_file(fst, &in, CHL_FST_TROPICAL) == CHL_OK &&
         fst->num_states <= FUZZ_MAX_STATES;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static chl_hclg_sources sources;
  if (sources.model.num_pdfs == 0) {
    fuzz_expect(chl_read_file(&sources.tree, &chl_tree_codec, "data/sample/tree", 0) == CHL_OK);
    fuzz_expect(chl_read_file(&sources.model, &chl_transition_model_codec,
                              "data/sample/0.trans_mdl", 0) == CHL_OK);
    fuzz_expect(chl_vec_push(&sources.disambiguation, 99) == CHL_OK);
  }
  const uint8_t *split = size > 0 ? memchr(data, 1, size) : NULL;
  if (split == NULL) return 0;
  const chl_hclg_options options = {1, 0.1F, size % 2, 200};
  chl_fst graph = {0};
  if (read_graph(&sources.lexicon, data, (size_t)(split - data)) &&
      read_graph(&graph, split + 1, size - (size_t)(split + 1 - data)) &&
      chl_hclg_sources_prepare(&sources) == CHL_OK) {
    if (chl_compile_decoding_graph(&graph, &sources, &options) == CHL_OK) fuzz_check_graph(&graph);
    chl_hmm_transducer cache = {0};
    const chl_span words = {(const int32_t[]){1, 2, 1}, 3};
    if (chl_compile_training_graph(&graph, &cache, &sources, words, &options) == CHL_OK) {
      fuzz_check_graph(&graph);
    }
    chl_hmm_transducer_clear(&cache);
  }
  chl_fst_clear(&graph);
  return 0;
}
