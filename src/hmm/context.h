// Resolves the context of each phone in a graph.
#ifndef CHL_HMM_CONTEXT_H
#define CHL_HMM_CONTEXT_H

#include "base/intern.h"
#include "fst/fst.h"
#include "hmm/tree.h"

// A unit is a phone with the pdfs of one context, which many contexts may share.
typedef struct {
  int32_t hmm;       // In the topology's `hmms`.
  int32_t tuples[];  // In the model's `tuples`, for each HMM state; -1 if it does not emit.
} chl_unit;

// Relabels a tropical acceptor of phones: label l then stands for the chl_unit that is key l - 1 of
// `units`. States are split to remember their last phones. A unit comes when its right context is
// known, so paths begin with an epsilon for each phone of that. Fails as chl_expand_phones does.
CHL_MUST_USE chl_status chl_resolve_contexts(chl_fst *fst, chl_intern *units, const chl_tree *tree,
                                             const chl_transition_model *model, int32_t max_states);

#endif
