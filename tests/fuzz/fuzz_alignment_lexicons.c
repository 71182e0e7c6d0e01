// An align_lexicon.int, and alignment by it of a path that the input's hash draws.
#include "base/macros.h"
#include "base/random.h"
#include "graph_checks.h"
#include "lat/align_lexicon.h"
#include "lat/nbest.h"
#include "table_checks.h"

// Five phones of one state. Phone p loops with transition-id 2p - 1, and ends with 2p.
static const char model_text[] =
    "<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 2 3 4 5 </ForPhones> "
    "<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State> "
    "</TopologyEntry> </Topology> <Triples> 5 1 0 0 2 0 1 3 0 2 4 0 3 5 0 4 </Triples> "
    "<LogProbs> [ 0 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 ]\n</LogProbs> </TransitionModel>\n";

static void align_random_path(const chl_alignment_lexicon *lexicon,
                              const chl_transition_model *model, uint64_t seed) {
  chl_random random = chl_random_stream(seed, 0);
  int32_t ids[8], words[2];
  for (size_t i = 0; i < CHL_COUNT(ids); i++) {
    const bool loops = i > 0 && chl_random_below(&random, 2) == 0;
    ids[i] =
        loops ? ids[i - 1] - 1 + ids[i - 1] % 2 : 2 + 2 * (int32_t)chl_random_below(&random, 3);
  }
  for (size_t i = 0; i < CHL_COUNT(words); i++)
    words[i] = 1 + (int32_t)chl_random_below(&random, 3);
  chl_fst lattice = {0}, aligned = {0};
  fuzz_expect(chl_lattice_from_linear(&lattice, (chl_span){ids, CHL_COUNT(ids)},
                                      (chl_span){words, CHL_COUNT(words)},
                                      CHL_WEIGHT_ONE) == CHL_OK);
  const chl_align_lexicon_options options = {.reorder = seed % 8 != 0};
  const char *fault;
  bool lost_best_path;
  fuzz_expect(chl_lattice_align_by_lexicon(&aligned, &fault, &lost_best_path, &lattice, model,
                                           lexicon, &options) == CHL_OK);
  fuzz_check_graph(&aligned);
  fuzz_expect(lost_best_path == chl_fst_is_empty(&aligned));
  fuzz_expect(!lost_best_path || fault != NULL);
  chl_fst_clear(&lattice);
  chl_fst_clear(&aligned);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  chl_alignment_lexicon lexicon = {0};
  if (chl_alignment_lexicon_read(&lexicon, fuzz_file(data, size), 0) != CHL_OK) return 0;
  chl_input in;
  chl_input_open_memory(&in, model_text, sizeof model_text - 1);
  chl_transition_model model = {0};
  fuzz_expect(chl_read_object(&model, &chl_transition_model_codec, &in) == CHL_OK);
  align_random_path(&lexicon, &model, chl_hash(data, size));
  chl_transition_model_clear(&model);
  chl_alignment_lexicon_clear(&lexicon);
  return 0;
}
