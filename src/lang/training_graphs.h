// What training needs beyond the units themselves. src/graph makes and uses it.
#ifndef CHL_LANG_TRAINING_GRAPHS_H
#define CHL_LANG_TRAINING_GRAPHS_H

#include "chain/normalize.h"
#include "hmm/tree.h"

// An existing Kaldi system, whose denominator has Kaldi's chunk semantics.
typedef struct {
  chl_tree tree;
  chl_transition_model model;
  chl_bytes tree_bytes, model_bytes;  // As read, since we have no writer for them.
  chl_ints phones;                    // Kaldi's number for each unit.
  chl_normalizer normalizer;
} chl_kaldi_system;

typedef struct {
  chl_fst denominator;  // An acceptor of column + 1.
  // The n-gram behind an exact denominator. Each state has an arc for every unit, in order, so any
  // transcript has a path; one that costs infinity is no part of the denominator.
  chl_fst unit_lm;
  chl_kaldi_system *kaldi;               // If it is not NULL, there is no `unit_lm`.
  int64_t num_words, num_unknown_words;  // In the transcripts that it was made from.
} chl_training_graphs;

#endif
