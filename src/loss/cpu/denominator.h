// The denominator's two passes over a block of sequences, frame by frame.
#ifndef CHL_LOSS_CPU_DENOMINATOR_H
#define CHL_LOSS_CPU_DENOMINATOR_H

#include "base/macros.h"
#include "loss/backend.h"
#include "loss/cpu/kernel_types.h"
#include "loss/sequence.h"

// Arrays that a block has to itself, in the forms of kernel_types.h.
typedef struct {
  float *kept;            // The alphas in the slots of checkpoints.h, each chl_kept_floats long.
  float *alpha[2];        // Over states, for even and odd times.
  float *g[2], *h;        // Over states.
  float *x, *posteriors;  // Over pdfs.
  chl_lanes *scales;      // r(t) for each time.
} chl_den_buffers;

typedef struct {
  const chl_loss_job *job;
  const chl_cpu_plan *plan;
  const chl_cpu_kernels *kernels;
  chl_den_buffers buffers;
  size_t stride;                  // Floats a state in the kept alphas: from `count` to the lanes.
  int count;                      // Of lanes in use.
  const int32_t *sequences;       // For each lane in use.
  int32_t frames[CHL_MAX_LANES];  // Negative for a lane that takes no part.

  int32_t segment;  // The first frame of the segment whose alphas are in the shared slots.
  // What the previous step of each pass left.
  float *alpha, *g;
  chl_backward_sums later;
  // The lanes whose results may be wrong, because floats had too little range. Only a guarded block
  // finds any, and it knows them all only after the backward pass.
  bool out_of_range[CHL_MAX_LANES];
} chl_den_block;

// A multiple of the widest vector, with room for the kernels' overrun.
static inline size_t chl_kept_floats(const chl_cpu_plan *plan, size_t stride) {
  return ((size_t)plan->num_columns * stride / CHL_MAX_LANES + 2) * CHL_MAX_LANES;
}

// The length of an array over pdfs.
static inline size_t chl_padded_pdfs(const chl_cpu_plan *plan) {
  return CHL_ROUND_UP((size_t)plan->num_pdfs, CHL_MAX_LANES);
}

// Whether the leak is too small to keep alphas from underflowing, so that this must be checked.
static inline bool chl_needs_guard(const chl_loss_options *options) {
  return options->leaky_hmm_coefficient < 1e-8f;
}

static inline bool chl_den_is_guarded(const chl_den_block *block) {
  return chl_needs_guard(&block->job->options);
}

int32_t chl_den_longest(const chl_den_block *block);

// Adds to each lane's sums, apart from the numerator's. It fails only if it is interrupted.
CHL_MUST_USE chl_status chl_den_forward(chl_sequence_sums *sums, chl_den_block *block);

// Lanes may drop out after the forward pass. Then call this for each frame below chl_den_longest,
// last first. It adds the frame's posteriors to buffers.posteriors, which it has zeroed before the
// first, and returns the sums of the frame's outputs.
chl_output_sums chl_den_backward_frame(chl_den_block *block, int32_t t);

#endif
