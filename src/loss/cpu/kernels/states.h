// What the two forms of the recursion share: sums over states, and the copying of alphas.
#ifndef CHL_LOSS_CPU_KERNELS_STATES_H
#define CHL_LOSS_CPU_KERNELS_STATES_H

#include "base/simd/vector.h"
#include "loss/cpu/kernel_types.h"
#include "loss/den_state.h"

// One running sum would drop most small terms, and that bias would grow with every frame. So terms
// go to `recent`, which is emptied into `total` after each run of states.
typedef struct {
  vec recent[PARTS], total[PARTS];
} state_sum;

enum { SUM_RUN = 64 };

INLINE void close_run(state_sum *sum, size_t state) {
  if (state % SUM_RUN != 0) return;
  UNROLLED_FOR (p, PARTS) {
    sum->total[p] += sum->recent[p];
    sum->recent[p] = splat(0);
  }
}

INLINE chl_lanes end_sum(const state_sum *sum) {
  chl_lanes lanes = {0};
  UNROLLED_FOR (p, PARTS) store(lanes.of + p * WIDTH, sum->total[p] + sum->recent[p]);
  return lanes;
}

static chl_lanes sum_array(const float *array, size_t count) {
  state_sum sum = {0};
  for (size_t i = 0; i < count; i++) {
    UNROLLED_FOR (p, PARTS) sum.recent[p] += load(array + i * LANES + p * WIDTH);
    close_run(&sum, i);
  }
  return end_sum(&sum);
}

// Every lane is copied, and the next state then overwrites those beyond the stride.
static void keep(float *kept, const float *alpha, size_t num_states, size_t stride) {
  for (size_t state = 0; state < num_states; state++) {
    memcpy(kept + state * stride, alpha + state * LANES, LANES * sizeof(float));
  }
}

static void restore(float *alpha, const float *kept, size_t num_states, size_t stride) {
  for (size_t state = 0; state < num_states; state++) {
    memcpy(alpha + state * LANES, kept + state * stride, LANES * sizeof(float));
  }
}

#endif
