// Rescoring lattices with a language model that is a graph, such as G.fst.
#ifndef CHL_LM_GRAMMAR_RESCORE_H
#define CHL_LM_GRAMMAR_RESCORE_H

#include "fst/matcher.h"

// When a back-off arc may be taken.
typedef enum {
  CHL_BACKOFF_AUTO,   // Exact if such arcs have a symbol of their own; best if they are epsilons.
  CHL_BACKOFF_EXACT,  // Only for a word that has no arc, as the n-gram model is defined.
  CHL_BACKOFF_BEST,   // Wherever that is cheaper, as in a decoding graph.
} chl_backoff_rule;

// Zero it, put a tropical graph in `fst`, and prepare it. It must not be moved after that.
typedef struct {
  chl_fst fst;
  chl_matcher matcher;
  int32_t backoff_label;
  bool is_exact;
  // It is an acceptor that is deterministic but for one back-off arc in each state.
  bool is_backoff_model;
} chl_grammar;

// Back-off arcs are those that write nothing. Asking for exact back-off from a graph that is no
// back-off model gives CHL_INVALID.
CHL_MUST_USE chl_status chl_grammar_prepare(chl_grammar *grammar, chl_backoff_rule rule);

// As chl_lattice_rescore. If the graph is no back-off model, the lattice is composed with it and
// determinised, which is slower, and its words become those that the graph writes.
CHL_MUST_USE chl_status chl_grammar_rescore(chl_fst *lattice, int32_t *missing_word,
                                            const chl_grammar *grammar, float scale);

#endif
