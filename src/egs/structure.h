// What the examples of one minibatch must have in common.
#ifndef CHL_EGS_STRUCTURE_H
#define CHL_EGS_STRUCTURE_H

#include "egs/example.h"

// Replaces the buffer of `out` with bytes that are equal for examples with the same names, indexes,
// feature dimensions, kinds of supervision and weights.
CHL_MUST_USE chl_status chl_describe_structure(chl_output *out, const chl_example *example);

// The size that --minibatch-size goes by: the most rows of any input or output.
int64_t chl_example_size(const chl_example *example);

#endif
