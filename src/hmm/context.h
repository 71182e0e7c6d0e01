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

// Stands for the phones after an utterance's last.
enum { CHL_BEYOND_END = -1 };

typedef struct {
  const chl_tree *tree;
  const chl_transition_model *model;
  chl_intern *units;  // Those met so far.
  chl_ints *scratch;
} chl_unit_finder;

// `history` has room for a window and holds the last context_width - 1 phones, the latest last,
// with zeros at the start. Appends a phone or CHL_BEYOND_END, and gives 1 + the id of the unit
// whose right context that completes, or epsilon. Fails as chl_expand_phones does.
CHL_MUST_USE chl_status chl_context_read(int32_t *label, int32_t *history,
                                         const chl_unit_finder *finder, int32_t phone);

// Whether every phone of the history has had its unit.
static inline bool chl_context_has_ended(const chl_tree *tree, const int32_t *history) {
  return tree->central_position == tree->context_width - 1 ||
         history[tree->central_position] == CHL_BEYOND_END;
}

// Relabels a tropical acceptor of phones: label l then stands for the chl_unit that is key l - 1 of
// `units`. States are split to remember their last phones. A unit comes when its right context is
// known, so paths begin with an epsilon for each phone of that. Fails as chl_expand_phones does.
CHL_MUST_USE chl_status chl_resolve_contexts(chl_fst *fst, chl_intern *units, const chl_tree *tree,
                                             const chl_transition_model *model, int32_t max_states);

#endif
