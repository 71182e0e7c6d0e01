// The data that the block, dense and plain strategies share with their host code. They run both
// recursions at once and keep a trellis: every state's alpha and beta at each time of a segment.
#ifndef CHL_LOSS_CUDA_TRELLIS_TRELLIS_LAYOUT_H
#define CHL_LOSS_CUDA_TRELLIS_TRELLIS_LAYOUT_H

#include "loss/cuda/job.h"
#include "loss/den_state.h"

// What follows the states in a slot, for the strategies that use den_matrix.h.
enum {
  CHL_SLOT_ZERO,   // For the padding of block_layout.h to read.
  CHL_SLOT_TOTAL,  // total(t), among the alphas, if there is a leak.
  CHL_SLOT_SCALE,  // Its exponent is the time's scale; see matrix_row.cuh.
  CHL_SLOT_EXTRAS,
};

enum { CHL_DERIVATIVE_FRAMES = 4 };  // A block of the derivative kernel takes this many at once.

// Where such a block sums the posteriors of each pdf: int32_t[copy][frame][window]. Lanes that add
// to one address take turns, and many states share a pdf, so neighbouring lanes use different
// copies.
typedef struct {
  int32_t window;  // More pdfs than this take several rounds.
  int32_t copies;  // A power of two.
  int32_t pitch;   // From copy to copy. It is odd, so that they start in different banks.
} chl_histograms;

typedef struct {
  int32_t num_states, unused;
  chl_extended *slots;  // [sequence - first_sequence][alpha slots, then beta slots][state or extra]
  const float *final;   // In the order of the alphas.
  // For den_matrix.h, where each direction has the states in an order of its own.
  const chl_den_state *states[2];  // These pairs are forward, then backward.
  const int32_t *beta_places;      // For each alpha.
} chl_trellis;

#endif
