// The data that the plain kernels and their host code share.
#ifndef CHL_LOSS_CUDA_PLAIN_LAYOUT_H
#define CHL_LOSS_CUDA_PLAIN_LAYOUT_H

#include "loss/cuda/job.h"

enum { CHL_PLAIN_THREADS = 1024 };

typedef struct {
  int32_t state;  // At the arc's other end.
  int32_t pdf;
  float prob;
} chl_plain_arc;

// The workspace arrays hold one sequence's values after another's.
typedef struct {
  int32_t num_states, unused;
  const int64_t
      *begin;  // For each state: of its incoming arcs forward, its outgoing ones backward.
  const chl_plain_arc *arcs;
  const float *initial;

  float *alpha;         // [slot][state]
  float *beta;          // [time % 2][state]
  float *emissions;     // [pdf]
  int32_t *posteriors;  // [pdf]
} chl_plain_plan;

#endif
