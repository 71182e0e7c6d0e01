// Cuts one direction of the matrix into the slices of block_layout.h.
#ifndef CHL_LOSS_CUDA_TRELLIS_BLOCK_SLICES_H
#define CHL_LOSS_CUDA_TRELLIS_BLOCK_SLICES_H

#include "loss/cuda/strategy.h"

typedef struct {
  int32_t num_slices, num_steps;
  int32_t *places;                  // Each state's row.
  size_t slices, weights, columns;  // Offsets in the arrays.
} chl_sliced_matrix;

// `places` belongs to the arena. The matrix must have under 65,536 columns.
CHL_MUST_USE chl_status chl_slice_matrix(chl_sliced_matrix *out, chl_cuda_arrays *arrays,
                                         const chl_sparse *matrix, chl_arena *arena);

#endif
