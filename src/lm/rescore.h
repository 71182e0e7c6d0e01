// Adds the costs of a language model to the paths of a lattice.
//
// The model is used as a deterministic automaton, so a lattice with one path for each word sequence
// keeps that property as its states are split by history, and need not be determinised afterwards.
#ifndef CHL_LM_RESCORE_H
#define CHL_LM_RESCORE_H

#include "fst/fst.h"

// A model whose states are strings of bytes. Costs are infinite for what it cannot say.
typedef struct {
  const void *model;
  // Replaces `state` with the one at the start of a sentence.
  chl_status (*begin)(chl_bytes *state, const void *model);
  // Replaces `next` with the state after a word, which may be any number but 0.
  chl_status (*advance)(chl_bytes *next, float *cost, const void *model, const void *state,
                        size_t size, int32_t word);
  chl_status (*finish)(float *cost, const void *model, const void *state, size_t size);
  // Optional. Drops from `state` what cannot matter to the ways out of a state of the lattice, so
  // that fewer states are told apart. Returns a cost that it has taken out of all that is left.
  float (*narrow)(chl_bytes *state, const void *model, const chl_fst *lattice, int32_t at);
} chl_word_scorer;

// Adds `scale`, which is not 0, times the model's cost to each path's graph cost. The lattice is
// acyclic and of either kind; it is left compact and sorted, with one path for each word sequence.
// As in Kaldi, that is the best path when graph costs are divided by `scale`.
//
// Paths with a word that the model cannot say are dropped, and `*missing_word` is one such word, or
// 0. If no path is left the result is CHL_INVALID.
CHL_MUST_USE chl_status chl_lattice_rescore(chl_fst *lattice, int32_t *missing_word,
                                            const chl_word_scorer *scorer, float scale);

// Keeps the best path of each word sequence, with no pruning, for that same choice of the best.
CHL_MUST_USE chl_status chl_keep_best_paths(chl_fst *lattice, float scale);

#endif
