// The frames of a constrained supervision graph, every path of which has one label a frame.
//
// Such a graph is *layered* if it starts at state 0, the states of each frame are numbered
// together and after those of the frame before, and the final states are those of the last frame
// and have no arcs. It has no dead ends, and no epsilons except that state 0 may have only those.
// All that Kaldi writes is layered.
#ifndef CHL_CHAIN_FRAMES_H
#define CHL_CHAIN_FRAMES_H

#include "fst/fst.h"

// Whether a graph that is not empty begins with an epsilon, as unnormalised examples do.
static inline bool chl_begins_with_epsilon(const chl_fst *fst) {
  const chl_arc *first = chl_arcs_begin(fst, fst->start);
  return first != chl_arcs_end(fst, fst->start) && first->ilabel == CHL_EPSILON;
}

// Returns the number of frames of a layered graph, or -1 for any other, in one pass. Unless it is
// NULL, `frame_begin[num_states + 1]` gets the first state of each frame, and then `num_states`.
int32_t chl_count_layers(int32_t *frame_begin, const chl_fst *fst);

// Replaces `out` with an equivalent layered graph; epsilons stay only if `keep_epsilons` and they
// fit that form. Gives CHL_INVALID unless every path has `num_frames` labels.
CHL_MUST_USE chl_status chl_make_layered(chl_fst *out, const chl_fst *fst, int64_t num_frames,
                                         bool keep_epsilons);

#endif
