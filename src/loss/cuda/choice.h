// The strategies that can take a graph, among which each call chooses.
#ifndef CHL_LOSS_CUDA_CHOICE_H
#define CHL_LOSS_CUDA_CHOICE_H

#include "loss/cuda/strategy.h"

typedef struct {
  const chl_cuda_strategy *strategy;
  void *state;
  bool forced;  // By CHAINLAT_CUDA_PLAN: it is chosen whenever it gives the right result.
} chl_cuda_choice;

// A zeroed struct has none.
typedef struct {
  int count;
  chl_cuda_choice items[3];
} chl_cuda_choices;

// At least one of them will take any leak. The caller clears `out` even if this fails.
CHL_MUST_USE chl_status chl_cuda_choices_init(chl_cuda_choices *out, const chl_cuda_device *device,
                                              const chl_den_graph *graph);
void chl_cuda_choices_clear(chl_cuda_choices *choices);

#endif
