// What the two forms of the recursion share: sums over states, and the copying of alphas.
#ifndef CHL_LOSS_CPU_KERNELS_STATES_H
#define CHL_LOSS_CPU_KERNELS_STATES_H

#include "loss/cpu/kernels.h"
#include "loss/cpu/kernels/vector.h"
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

// States must be kept in rising order: with a short stride, each overwrites the last one's excess.
INLINE void keep_state(float *kept, const float *alpha, size_t state, size_t stride) {
  UNROLLED_FOR (p, PARTS) {
    const vec v = load(alpha + state * LANES + p * WIDTH);
    if (stride == LANES) {
      stream(kept + state * LANES + p * WIDTH, v);
    } else {
      store(kept + state * stride + p * WIDTH, v);
    }
  }
}

static void keep(float *kept, const float *alpha, size_t num_states, size_t stride) {
  for (size_t state = 0; state < num_states; state++) keep_state(kept, alpha, state, stride);
  finish_streaming();
}

static void restore(float *alpha, const float *kept, size_t num_states, size_t stride) {
  for (size_t state = 0; state < num_states; state++) {
    memcpy(alpha + state * LANES, kept + state * stride, LANES * sizeof(float));
  }
}

#endif
