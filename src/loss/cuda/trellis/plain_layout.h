// The data that the plain kernels and their host code share.
#ifndef CHL_LOSS_CUDA_TRELLIS_PLAIN_LAYOUT_H
#define CHL_LOSS_CUDA_TRELLIS_PLAIN_LAYOUT_H

#include "loss/cuda/trellis/trellis_layout.h"

typedef struct {
  int32_t state;  // At the arc's other end.
  int32_t pdf;
  float prob;
} chl_plain_arc;

// The pairs are each state's incoming arcs, then its outgoing ones.
typedef struct {
  const int64_t *begin[2];
  const chl_plain_arc *arcs[2];
  const float *initial;
} chl_plain_plan;

#endif
