// The arguments that every kernel gets. Host code and kernels both include this.
#ifndef CHL_LOSS_CUDA_JOB_H
#define CHL_LOSS_CUDA_JOB_H

#include "chainlat/loss.h"
#include "gpu/portable.h"
#include "loss/checkpoints.h"

enum {
  CHL_MAX_BLOCK_THREADS = 1024,
  CHL_RESULT_THREADS = 256,
  // The team kernels leave room on each multiprocessor for two numerator blocks of this size.
  CHL_NUMERATOR_THREADS = 128,
  CHL_NUMERATOR_SHARED_BYTES = 15 << 10,
};

// Posteriors are summed as integers in this unit, so that the order of the atomic additions does
// not change the result.
#define CHL_POSTERIOR_ONE 0x1p30f

// A leak keeps each alpha above leak * initial of the total. From this coefficient up, that is
// enough for plain floats: peaky outputs begin to underflow at about 1e-15.
#define CHL_SAFE_LEAK 1e-10f

// The number mantissa * 2^exponent; see extended.cuh.
typedef struct __attribute__((aligned(8))) {
  float mantissa, exponent;
} chl_extended;

// Sums of the squares of the outputs, and of their excess over the clamp.
typedef struct {
  float all, excess;
} chl_squares;

// Betas are kept for one segment, in a ring: a segment's first time is the next one's last.
CHL_PORTABLE int32_t chl_beta_slots(int32_t interval) { return interval + 1; }
CHL_PORTABLE int32_t chl_beta_slot(int32_t t, int32_t interval) { return t % (interval + 1); }

// The slots for alphas and betas together. Each holds the values of one time.
CHL_PORTABLE int64_t chl_trellis_slots(int32_t frames, int32_t interval) {
  return chl_alpha_slots(frames, interval) + chl_beta_slots(interval);
}

typedef struct {
  chl_loss_call call;
  chl_loss_options options;
  int32_t num_pdfs, interval;
  int32_t exact, unused;     // As in den_graph.h.
  chl_extended *cells;       // Of the numerators: chl_trellis_slots for each cell of packed.h.
  double *numerator_scores;  // For each sequence.
  // A denominator's score comes from one of these two; the other is NULL.
  float *scales;         // [sequence][time]: r(t) of den_matrix.h, or 0 if the total was.
  chl_extended *totals;  // [sequence]: the sum over the final states.
  int32_t *residuals;    // [sequence][frame], with `scales`: see chl_team_balance.
} chl_gpu_job;

// One launch: some of the sequences, over the frames from `begin` to `end`.
typedef struct {
  int32_t first_sequence, num_sequences;
  int32_t begin, end;
  int32_t recomputing;  // The forward recursion has been here before, and starts from a checkpoint.
  int32_t directions;   // 1 for the forward recursion alone, 2 for the backward one beside it.
  int32_t num_squares;
  chl_squares *squares;  // [sequence - first_sequence][num_squares]: shares of the sums of squares.
} chl_gpu_pass;

#endif
