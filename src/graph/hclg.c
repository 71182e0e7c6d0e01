#include "graph/hclg.h"

#include "base/log.h"
#include "base/macros.h"
#include "base/sort.h"
#include "fst/connect.h"
#include "fst/determinize_transducer.h"
#include "fst/lazy_compose.h"
#include "fst/local_epsilons.h"
#include "fst/share_suffixes.h"
#include "fst/sort.h"
#include "hmm/self_loops.h"

// Real graphs have a few states for each arc of what they are made from, and some hundreds with a
// wide context. The default limit only stops a graph that would never end.
enum { STATES_ALWAYS_ALLOWED = 1 << 23, STATES_PER_ARC = 32 };

chl_status chl_hclg_sources_prepare(chl_hclg_sources *sources) {
  chl_ints *symbols = &sources->disambiguation;
  chl_sort_ints(symbols->data, symbols->size);
  for (size_t i = 0; i < symbols->size; i++) {
    if (chl_topology_find(&sources->model.topology, symbols->data[i]) == NULL) continue;
    return chl_fail(CHL_INVALID, "disambiguation symbol %d is a phone of the model%s",
                    symbols->data[i], sources->model.origin.text);
  }
  CHL_TRY(chl_context(chl_fst_check_costs(&sources->lexicon), "the lexicon"));
  CHL_TRY(chl_fst_connect(&sources->lexicon));
  if (chl_fst_is_empty(&sources->lexicon)) return chl_fail(CHL_INVALID, "the lexicon is empty");
  return chl_fst_sort_arcs(&sources->lexicon, CHL_OUTPUT_LABELS);
}

void chl_hclg_sources_clear(chl_hclg_sources *sources) {
  chl_tree_clear(&sources->tree);
  chl_transition_model_clear(&sources->model);
  chl_fst_clear(&sources->lexicon);
  chl_vec_clear(&sources->disambiguation);
}

static int32_t state_limit(const chl_hclg_options *options, size_t num_arcs) {
  if (options->max_states > 0) return options->max_states;
  return (int32_t)CHL_MIN(STATES_ALWAYS_ALLOWED + STATES_PER_ARC * num_arcs, (size_t)INT32_MAX);
}

// Replaces G, sorted by input label, with LG, which may be empty.
static chl_status add_lexicon(chl_fst *fst, const chl_fst *lexicon, const chl_hclg_options *options,
                              bool is_for_training) {
  if (chl_fst_is_empty(fst)) return CHL_OK;
  chl_operands operands = {lexicon, fst};
  const chl_lazy_fst composition = chl_lazy_composition(&operands);
  const int32_t max_states =
      state_limit(options, chl_fst_num_arcs(fst) + chl_fst_num_arcs(lexicon));
  CHL_TRY(chl_context(chl_determinize_transducer(
                          fst, &composition, (chl_transducer_options){max_states, is_for_training}),
                      "determinising L o G"));
  CHL_TRY(chl_fst_share_suffixes(fst));
  return chl_fst_connect(fst);
}

// Replaces LG with HCLG.
static chl_status add_hmms(chl_fst *fst, chl_hmm_transducer *hmms, const chl_hclg_sources *sources,
                           const chl_hclg_options *options, bool is_for_training) {
  hmms->tree = &sources->tree;
  hmms->model = &sources->model;
  hmms->disambiguation = chl_span_of(&sources->disambiguation);
  hmms->transition_scale = options->transition_scale;
  chl_lazy_fst composition;
  const int32_t max_states = state_limit(options, chl_fst_num_arcs(fst));
  chl_status status = chl_hmm_compose(&composition, hmms, fst);
  if (status == CHL_OK) {
    status = chl_determinize_transducer(fst, &composition,
                                        (chl_transducer_options){max_states, is_for_training});
  }
  if (status != CHL_OK || !is_for_training) chl_hmm_transducer_clear(hmms);
  CHL_TRY(chl_context(status, "determinising HC o LG"));
  for (size_t i = 0; i < chl_fst_num_arcs(fst); i++) {
    fst->arcs[i].ilabel = CHL_MAX(fst->arcs[i].ilabel, CHL_EPSILON);  // The markers.
  }
  CHL_TRY(chl_fst_connect(fst));
  CHL_TRY(chl_fst_remove_local_epsilons(fst));
  CHL_TRY(chl_fst_share_suffixes(fst));
  return chl_insert_self_loops(fst, &sources->model, options->self_loop_scale, options->reorder);
}

chl_status chl_compile_decoding_graph(chl_fst *fst, const chl_hclg_sources *sources,
                                      const chl_hclg_options *options) {
  CHL_TRY(chl_context(chl_fst_check_costs(fst), "G"));
  CHL_TRY(chl_fst_connect(fst));
  CHL_TRY(chl_fst_sort_arcs(fst, CHL_INPUT_LABELS));
  const chl_status status = add_lexicon(fst, &sources->lexicon, options, false);
  if (status == CHL_INVALID) {
    chl_set_error("%s; does the lexicon lack disambiguation symbols?", chl_error_message());
  }
  CHL_TRY(status);
  if (chl_fst_is_empty(fst)) {
    return chl_fail(CHL_INVALID, "the graph is empty: the lexicon can say no sentence of G");
  }
  chl_info("LG has %d states and %zu arcs", fst->num_states, chl_fst_num_arcs(fst));
  chl_hmm_transducer hmms = {0};
  return add_hmms(fst, &hmms, sources, options, false);
}

static chl_status make_sentence(chl_fst *fst, chl_span words) {
  if (words.size >= INT32_MAX) return chl_fail(CHL_LIMIT, "the transcript is too long");
  const int32_t length = (int32_t)words.size;
  CHL_TRY(chl_fst_allocate(fst, CHL_FST_TROPICAL, length + 1, words.size));
  for (int32_t i = 0; i < length; i++) {
    if (words.data[i] < 0)
      return chl_fail(CHL_INVALID, "the transcript has the word %d", words.data[i]);
    fst->arcs[i] = (chl_arc){words.data[i], words.data[i], i + 1, CHL_WEIGHT_ONE};
    fst->arc_begin[i + 1] = (size_t)i + 1;
    fst->final[i] = CHL_WEIGHT_ZERO;
  }
  fst->final[length] = CHL_WEIGHT_ONE;
  return CHL_OK;
}

static bool writes_word(const chl_fst *lexicon, int32_t word) {
  for (size_t i = 0; i < chl_fst_num_arcs(lexicon); i++) {
    if (lexicon->arcs[i].olabel == word) return true;
  }
  return word == CHL_EPSILON;
}

static chl_status explain_empty_graph(const chl_fst *lexicon, chl_span words) {
  for (size_t i = 0; i < words.size; i++) {
    if (writes_word(lexicon, words.data[i])) continue;
    return chl_fail(CHL_INVALID, "the lexicon lacks word %d", words.data[i]);
  }
  return chl_fail(CHL_INVALID, "the lexicon cannot say the transcript");
}

chl_status chl_compile_training_graph(chl_fst *out, chl_hmm_transducer *cache,
                                      const chl_hclg_sources *sources, chl_span words,
                                      const chl_hclg_options *options) {
  CHL_TRY(make_sentence(out, words));
  CHL_TRY(add_lexicon(out, &sources->lexicon, options, true));
  if (chl_fst_is_empty(out)) return explain_empty_graph(&sources->lexicon, words);
  return add_hmms(out, cache, sources, options, true);
}
