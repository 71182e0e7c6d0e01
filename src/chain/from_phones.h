// The supervision of a whole utterance, from phones and the times at which they were heard.
//
// It accepts each way to spread one of the phone sequences over the output frames such that, at
// every frame, the input has that phone somewhere within the tolerances.
#ifndef CHL_CHAIN_FROM_PHONES_H
#define CHL_CHAIN_FROM_PHONES_H

#include "base/options.h"
#include "chain/supervision.h"
#include "hmm/alignment.h"
#include "hmm/tree.h"

typedef struct {
  int32_t left_tolerance, right_tolerance;  // In input frames.
  int32_t frame_subsampling_factor;
  float weight, lm_scale;
  bool convert_to_pdfs;  // If not, the labels are transition-ids.
} chl_supervision_options;

extern const chl_option chl_supervision_option_table[];

typedef struct {
  chl_supervision_options options;
  const chl_tree *tree;
  const chl_transition_model *model;
} chl_supervision_maker;

// Both replace `out` with a layered supervision without epsilons. They give CHL_INVALID if the
// input is malformed or its phones do not fit its frames, CHL_LIMIT beyond 2^22 states, and
// CHL_FORMAT as chl_expand_phones does.
CHL_MUST_USE chl_status chl_supervision_from_alignment(chl_supervision *out,
                                                       const chl_supervision_maker *maker,
                                                       const chl_phone_segment *segments,
                                                       size_t count);
// `lattice` is compact, with a phone on each arc, and is used up.
CHL_MUST_USE chl_status chl_supervision_from_lattice(chl_supervision *out,
                                                     const chl_supervision_maker *maker,
                                                     chl_fst *lattice);

#endif
