// The arguments that every kernel gets. Host code and kernels both include this.
#ifndef CHL_LOSS_CUDA_JOB_H
#define CHL_LOSS_CUDA_JOB_H

#include "chainlat/loss.h"
#include "gpu/portable.h"

enum {
  CHL_NUMERATOR_THREADS = 128,
  CHL_NUMERATOR_SHARED_BYTES = 32 << 10,
  CHL_RESULT_THREADS = 256,
};

// Posteriors are summed as integers in this unit, so that the order of the atomic additions does
// not change the result.
#define CHL_POSTERIOR_ONE 0x1p30f

// What a numerator keeps in the cell of a column at a frame.
typedef struct {
  float output;
  int32_t posterior;
} chl_column_cell;

typedef struct {
  float all, excess;
} chl_squares;

typedef struct {
  chl_loss_call call;
  chl_loss_options options;
  int32_t num_pdfs, interval;
  double *cells;
  double *numerator_scores;  // For each sequence.
  float *scales;             // [sequence][time]: r(t) of den_matrix.h, or 0 if the total was.
  int32_t *residuals;  // [sequence][frame]: the sum of the posteriors' differences, ideally zero.
} chl_gpu_job;

// One launch of the denominator: some of the sequences, over the frames from `begin` to `end`.
typedef struct {
  int32_t first_sequence, num_sequences;
  int32_t begin, end;
  int32_t recomputing;  // A forward pass from a checkpoint, which finds the scales already there.
  int32_t num_squares;
  chl_squares *squares;  // [sequence - first_sequence][num_squares]: shares of the sums of squares.
} chl_gpu_pass;

#endif
