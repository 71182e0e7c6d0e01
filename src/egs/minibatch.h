// Merges examples straight into an archive.
#ifndef CHL_EGS_MINIBATCH_H
#define CHL_EGS_MINIBATCH_H

#include "egs/merge.h"

typedef struct {
  chl_example_group batch;
  bool compress;
} chl_pending_merge;

// Only writes. Gives the bytes of chl_merge_examples followed by chl_example_codec, but dense
// features, which are most of a minibatch, go out as each member's are expanded.
extern const chl_codec chl_minibatch_codec;

#endif
