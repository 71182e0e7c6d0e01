// Changes to the frames of one example.
#ifndef CHL_EGS_EDIT_H
#define CHL_EGS_EDIT_H

#include "egs/example.h"

// Adds `shift` to the frames of every input but "ivector", and the nearest multiple of their step
// to those of the outputs. A small shift therefore moves the features against the supervision.
CHL_MUST_USE chl_status chl_example_shift(chl_example *example, int32_t shift);

// Input frames before the first output frame and after the last.
typedef struct {
  int64_t left, right;
} chl_example_context;

chl_example_context chl_example_context_of(const chl_example_input *input,
                                           const chl_example_output *output);

enum { CHL_ANY_CONTEXT = -1 };

// Drops the rows of "input" that lie beyond `limit` from "output"; either side may be
// CHL_ANY_CONTEXT. `found` gets the context that there was. The example must not be merged.
CHL_MUST_USE chl_status chl_example_limit_context(chl_example_context *found, chl_example *example,
                                                  chl_example_context limit);

#endif
