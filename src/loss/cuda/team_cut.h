// Divides the row groups of one direction among the blocks of a team, and writes their tiles.
#ifndef CHL_LOSS_CUDA_TEAM_CUT_H
#define CHL_LOSS_CUDA_TEAM_CUT_H

#include "loss/cuda/strategy.h"
#include "loss/den_matrix.h"
#include "loss/row_groups.h"

typedef struct {
  const chl_den_matrix *matrix;
  const chl_row_groups *groups;  // Of `incoming` forward, and of `outgoing` backward.
  const int32_t *lines;          // Each state's line in the arrays of alphas and betas.
  bool backward;
  int32_t capacity;  // Bytes of shared memory for a tile.
  int32_t comfort;   // The most to use for the sake of keeping a part's own lines.
} chl_team_input;

typedef struct {
  size_t parts, tiles;  // Offsets in the arrays.
  int32_t tile_bytes;   // The most shared memory that a part uses.
  bool streams;         // Some part with rows is not resident.
  double turn_cycles;   // An estimate.
} chl_team_cut;

// Appends the tiles' arrays and the two tables to `arrays`.
CHL_MUST_USE chl_status chl_cut_for_team(chl_team_cut *out, chl_cuda_arrays *arrays,
                                         const chl_team_input *input, int32_t team_size);

#endif
