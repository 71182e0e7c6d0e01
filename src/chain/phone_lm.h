// The phone language model behind the denominator graph: an n-gram with no smoothing, so that only
// what was seen has an arc. To shrink it, whole histories are merged into their shorter suffixes.
#ifndef CHL_CHAIN_PHONE_LM_H
#define CHL_CHAIN_PHONE_LM_H

#include "base/options.h"
#include "chain/phone_counts.h"
#include "fst/fst.h"

extern const chl_option chl_phone_lm_option_table[];  // For chl_phone_lm_options.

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
