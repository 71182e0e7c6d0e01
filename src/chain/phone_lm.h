// The phone language model behind the denominator graph: an n-gram with no smoothing, so that only
// what was seen has an arc. To shrink it, whole histories are merged into their shorter suffixes.
#ifndef CHL_CHAIN_PHONE_LM_H
#define CHL_CHAIN_PHONE_LM_H

#include "base/intern.h"
#include "base/options.h"
#include "fst/fst.h"

typedef struct {
  int32_t order, no_prune_order, num_extra_states;
} chl_phone_lm_options;

extern const chl_option chl_phone_lm_option_table[];

// Zero it and set `options`.
typedef struct {
  chl_phone_lm_options options;
  chl_intern histories;  // Phones, the latest last; 0 stands for the start of the utterance.
  CHL_VEC(struct chl_lm_state) states;  // One for each history.
  chl_ints history;                     // Scratch.
} chl_phone_counts;

// Gives CHL_INVALID, and counts nothing, unless all phones are positive.
CHL_MUST_USE chl_status chl_phone_counts_add(chl_phone_counts *counts, const int32_t *phones,
                                             size_t count);
void chl_phone_counts_clear(chl_phone_counts *counts);

typedef struct {
  int64_t num_phones;  // The end of each utterance counts as one.
  int32_t states_before_pruning;
  double perplexity;  // On the counted data.
} chl_phone_lm_summary;

// Replaces `lm` with a deterministic acceptor whose arcs are in order of phone. Afterwards the
// counts are fit only for clearing. Gives CHL_INVALID if no phone was counted.
CHL_MUST_USE chl_status chl_estimate_phone_lm(chl_fst *lm, chl_phone_lm_summary *summary,
                                              chl_phone_counts *counts);

#endif
