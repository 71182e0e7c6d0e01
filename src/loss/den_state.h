// What den_matrix.h knows of each state. Kernels include this too.
#ifndef CHL_LOSS_DEN_STATE_H
#define CHL_LOSS_DEN_STATE_H

#include <stdint.h>

// b is at most 1 / a, so it is unbounded in a state that nothing reaches. It is cut off here, where
// its product with exp(30) is still finite.
#define CHL_MAX_BETA 1e25f

// A state with no entry, or no loop, has a valid pdf there with a probability of zero.
typedef struct {
  int32_t entry_pdf, loop_pdf;
  float loop_prob, initial, entry_leak, final;
} chl_den_state;

#endif
