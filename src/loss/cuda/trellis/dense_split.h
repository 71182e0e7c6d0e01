// Splits one direction of the matrix into the dense rectangle and the rest of dense_layout.h.
#ifndef CHL_LOSS_CUDA_TRELLIS_DENSE_SPLIT_H
#define CHL_LOSS_CUDA_TRELLIS_DENSE_SPLIT_H

#include "loss/cuda/strategy.h"

typedef struct {
  chl_dense_direction sizes;                   // Without its pointers.
  int32_t most_sparse;                         // Entries outside the rectangle, in any one row.
  int32_t *places;                             // Each state's number.
  size_t weights, begin, sparse_end, entries;  // Offsets in the arrays.
} chl_split_matrix;

// `places` belongs to the arena.
CHL_MUST_USE chl_status chl_split_dense(chl_split_matrix *out, chl_cuda_arrays *arrays,
                                        const chl_sparse *matrix, chl_arena *arena);

#endif
