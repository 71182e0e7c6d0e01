// Merges examples of one structure into a minibatch, in time linear in its size.
#ifndef CHL_EGS_MERGE_H
#define CHL_EGS_MERGE_H

#include "egs/example.h"

typedef struct {
  const chl_example *const *examples;
  const char *const *keys;
  size_t count;
} chl_example_group;

// Replaces `out`. Its inputs are in order of name, with dense features unless all the members'
// are sparse or `compress` is set. Members may be merged already. Failures name the member's key.
CHL_MUST_USE chl_status chl_merge_examples(chl_example *out, const chl_example_group *batch,
                                           bool compress);

// Merges everything but the features, which stay empty. `out` may borrow the members' graphs.
// `sources` gets, for each input of `out`, its position among the inputs of a member.
CHL_MUST_USE chl_status chl_merge_without_features(chl_example *out, chl_sizes *sources,
                                                   const chl_example_group *batch);

#endif
