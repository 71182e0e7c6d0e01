// The data that dense.cuh and its host code share.
//
// The matrix is a dense rectangle plus a sparse rest. Each direction numbers the states so that the
// rectangle has the first rows and a run of the columns. It is cut into tiles of 32 rows.
#ifndef CHL_LOSS_CUDA_TRELLIS_DENSE_LAYOUT_H
#define CHL_LOSS_CUDA_TRELLIS_DENSE_LAYOUT_H

#include "loss/cuda/trellis/trellis_layout.h"

enum {
  CHL_DENSE_SEQUENCES = 8,  // Of a team. A "line" has one value for each.
  CHL_DENSE_LINE_BYTES = 4 * CHL_DENSE_SEQUENCES,
  CHL_DENSE_WARPS = 16,
  CHL_DENSE_THREADS = CHL_DENSE_WARPS * CHL_WARP,
  CHL_DENSE_TILE_ROWS = 32,
  CHL_DENSE_STEP_COLUMNS = 4,  // A warp takes this many of a tile's columns at a time.
  CHL_DENSE_STEP_BYTES = 4 * CHL_DENSE_STEP_COLUMNS * CHL_DENSE_TILE_ROWS,
};

typedef struct __attribute__((aligned(8))) {
  int32_t column;
  float weight;
} chl_dense_entry;

typedef struct {
  int32_t num_dense_rows, num_tiles, first_column, num_steps;
  // [tile][column][row]. Within each four rows, place k of column c is for row k ^ (c % 4).
  const float *weights;
  // Every row's entries, with those outside the rectangle first.
  const int32_t *begin, *sparse_end;
  const chl_dense_entry *entries;
} chl_dense_direction;

// How a team's blocks divide one direction, and the offsets in their shared memory.
typedef struct {
  int32_t tiles, sparse_rows;  // For each block.
  int32_t slices;              // The warps that share the columns of a tile.
  int32_t warp_sums, kept, products, weights, end;
} chl_dense_share;

// The lines that a team exchanges: the states' floats, then each block's sum and top.
CHL_PORTABLE int32_t chl_dense_lines(int32_t num_states, int32_t team_size) {
  return num_states + 2 * team_size;
}

CHL_PORTABLE chl_dense_share chl_share_dense(const chl_dense_direction *matrix, int32_t num_states,
                                             int32_t team_size) {
  chl_dense_share at;
  at.tiles = (matrix->num_tiles + team_size - 1) / team_size;
  at.sparse_rows = (num_states - matrix->num_dense_rows + team_size - 1) / team_size;
  at.slices = at.tiles > 0 && at.tiles < CHL_DENSE_WARPS ? CHL_DENSE_WARPS / at.tiles : 1;
  const int32_t dense_rows = CHL_DENSE_TILE_ROWS * at.tiles;
  // The last step may read one line past those that are exchanged.
  at.warp_sums = CHL_DENSE_LINE_BYTES * (chl_dense_lines(num_states, team_size) + 1);
  at.kept = at.warp_sums + 2 * CHL_DENSE_LINE_BYTES * CHL_DENSE_WARPS;
  at.products = at.kept + CHL_DENSE_LINE_BYTES * (dense_rows + at.sparse_rows);
  at.weights = at.products + CHL_DENSE_LINE_BYTES * dense_rows * at.slices;
  at.end = at.weights + CHL_DENSE_STEP_BYTES * matrix->num_steps * at.tiles;
  return at;
}

typedef struct {
  chl_dense_direction directions[2];
  int32_t resident[2];  // The block's weights fit its shared memory.
  // For each direction and team, and zero at the launch.
  uint32_t *floats;    // [turn % 2][line][sequence]
  chl_extended *full;  // [sent, kept][turn % 2][state][sequence]
} chl_dense_plan;

#endif
