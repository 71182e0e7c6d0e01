// Kaldi's decoding and training graphs, from transition-ids to words (Mohri, Pereira and Riley,
// 2008):  HCLG = loops(shrink(det(HC o shrink(det(L o G))))).
//
// Neither composition is ever stored. A path has the cost that Kaldi's graph gives it, though the
// cost may lie elsewhere along the path.
#ifndef CHL_GRAPH_HCLG_H
#define CHL_GRAPH_HCLG_H

#include "hmm/transducer.h"

// What graphs are compiled with. Zero it, fill in the first four fields, and prepare it.
typedef struct {
  chl_tree tree;
  chl_transition_model model;
  chl_fst lexicon;          // L, from phones to words.
  chl_ints disambiguation;  // Its input labels that are not phones.
} chl_hclg_sources;

// Checks that they belong together, and sorts them.
CHL_MUST_USE chl_status chl_hclg_sources_prepare(chl_hclg_sources *sources);
void chl_hclg_sources_clear(chl_hclg_sources *sources);

typedef struct {
  float transition_scale, self_loop_scale;
  bool reorder;        // Self-loops follow the transition that leaves their state.
  int32_t max_states;  // Of each determinisation. If 0, a limit far above what L and G call for.
} chl_hclg_options;

// Replaces `fst`, which holds G, with HCLG. G's memory is freed as early as it can be. Gives
// CHL_INVALID if no path is left, or if the disambiguation symbols do not tell sentences apart.
CHL_MUST_USE chl_status chl_compile_decoding_graph(chl_fst *fst, const chl_hclg_sources *sources,
                                                   const chl_hclg_options *options);

// Replaces `out` with the graph of one transcript. No arc has a word but no transition-id, unless
// the path has too few of those. A word that the lexicon lacks gives CHL_INVALID.
//
// `cache` is zeroed at first, and may serve many calls that have the same sources and options.
CHL_MUST_USE chl_status chl_compile_training_graph(chl_fst *out, chl_hmm_transducer *cache,
                                                   const chl_hclg_sources *sources, chl_span words,
                                                   const chl_hclg_options *options);

#endif
