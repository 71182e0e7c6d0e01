// Alignments: a transition-id for each frame. In a "reordered" one, which Kaldi's graphs give by
// default, a state's self-loops follow the transition that leaves it instead of preceding it.
#ifndef CHL_HMM_ALIGNMENT_H
#define CHL_HMM_ALIGNMENT_H

#include "hmm/transition_model.h"

typedef struct {
  int32_t phone, num_frames;
} chl_phone_segment;

typedef CHL_VEC(chl_phone_segment) chl_phone_segments;

typedef struct {
  size_t num_frames;
  // It reaches its final transition before the frames end or the phone changes, and any self-loops
  // after that are of the same state.
  bool is_finished;
} chl_phone_extent;

// Measures the phone that begins `count` checked transition-ids, at least one.
chl_phone_extent chl_first_phone(const chl_transition_model *model, const int32_t *ids,
                                 size_t count, bool reordered);

// Replaces `out` with the phones of an alignment of either order. `is_whole` tells whether each
// phone runs from its start to its end; if not, the split is a best guess.
// Gives CHL_INVALID for a transition-id that the model lacks.
CHL_MUST_USE chl_status chl_split_to_phones(chl_phone_segments *out, bool *is_whole,
                                            const chl_transition_model *model, const int32_t *ids,
                                            size_t count);

#endif
