// What the CTC kernels and the code that launches them agree on.
//
// The cells begin with a boundary for each sequence and direction: a value for each frame, which
// one strip of pairs hands to the next. Then come all the alphas, and all the betas. A sequence's
// are a row of L + 1 pairs for each frame, and its betas are in their own, reversed, order.
#ifndef CHL_CTC_CUDA_LAYOUT_H
#define CHL_CTC_CUDA_LAYOUT_H

#include "ctc/job.h"

enum {
  CHL_CTC_MAX_STRIP = 512,  // Pairs, and so threads, in a block of the recursion.
  CHL_CTC_CHUNK = 8,        // Frames whose log-probabilities are fetched together.
  CHL_CTC_MAILBOX_REALS = 8 * CHL_CTC_CHUNK,  // A warp's shared memory in the recursion.
  CHL_CTC_SUM_THREADS = 256,
  CHL_CTC_ROWS = 8,     // Frames, and so warps, in a block of the gradient.
  CHL_CTC_TILE = 1024,  // Classes whose posteriors a warp sums at once.
};

// In pairs, each of which has the room of two values.
CHL_PORTABLE int64_t chl_ctc_boundary_pairs(const chl_ctc_call *call) {
  return (int64_t)call->frames * call->sequences;
}

CHL_PORTABLE int64_t chl_ctc_direction_pairs(const chl_ctc_call *call) {
  return call->frames * (chl_ctc_label_places(call) + call->sequences);
}

CHL_PORTABLE int64_t chl_ctc_first_pair(const chl_ctc_call *call, int32_t n, int64_t first_label,
                                        bool reversed) {
  return chl_ctc_boundary_pairs(call) + (reversed ? chl_ctc_direction_pairs(call) : 0) +
         call->frames * (first_label + n);
}

#endif
