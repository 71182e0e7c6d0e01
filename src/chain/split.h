// Cuts chunks out of the constrained supervision of one utterance.
#ifndef CHL_CHAIN_SPLIT_H
#define CHL_CHAIN_SPLIT_H

#include "chain/supervision.h"

// A zeroed splitter is empty.
typedef struct {
  const chl_supervision *whole;
  const chl_fst *fst;  // The whole's graph if it is layered, and otherwise `layered`.
  chl_fst layered;
  chl_ints frame_begin;
} chl_splitter;

// Borrows `whole`. Gives CHL_INVALID unless it is one constrained sequence of the length it claims.
CHL_MUST_USE chl_status chl_splitter_load(chl_splitter *splitter, const chl_supervision *whole);
void chl_splitter_clear(chl_splitter *splitter);

// Replaces `out` with what the paths do in these frames, which must exist. It is layered and has no
// epsilons. Costs outside the frames, final ones too, are dropped. Takes time linear in its size.
CHL_MUST_USE chl_status chl_splitter_cut(chl_supervision *out, const chl_splitter *splitter,
                                         int32_t first_frame, int32_t num_frames);

#endif
