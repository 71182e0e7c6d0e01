// Turns a group of examples of one structure into the arrays that a network and a loss need.
#ifndef CHL_API_MINIBATCH_H
#define CHL_API_MINIBATCH_H

#include "chainlat/loader.h"
#include "egs/merge.h"

// The memory behind a chl_minibatch, used again for the next. A zeroed one is ready for use.
typedef struct {
  chl_floats ivectors, deriv_weights;
  chl_matrix stored;  // One example's features, before they are cut to the context.
  chl_batch *numerators;
  int32_t num_pdfs;  // Of `numerators`.
  CHL_VEC(const chl_disc_supervision *) members;
  chl_disc_supervision merged;
  bool has_warned;  // Of missing context.
} chl_minibatch_store;

// Sets all of `out` but its size and step. `group` must not be empty, and `out` borrows its keys.
CHL_MUST_USE chl_status chl_minibatch_make(chl_minibatch *out, chl_minibatch_store *store,
                                           const chl_example_group *group,
                                           const chl_loader_config *config);
// `shape` is what was made from `group`.
CHL_MUST_USE chl_status chl_minibatch_features(float *out, chl_minibatch_store *store,
                                               const chl_minibatch *shape,
                                               const chl_example_group *group,
                                               const chl_loader_config *config);
void chl_minibatch_store_clear(chl_minibatch_store *store);

#endif
