// The data that block.cuh and its host code share.
//
// The matrix is in the sliced ELLPACK format. Rows are sorted by length and cut into slices, which
// a warp multiplies with a lane for each row, or several lanes if the rows are long. In a *step*,
// each lane takes four entries.
#ifndef CHL_LOSS_CUDA_TRELLIS_BLOCK_LAYOUT_H
#define CHL_LOSS_CUDA_TRELLIS_BLOCK_LAYOUT_H

#include "loss/cuda/trellis/trellis_layout.h"

enum {
  CHL_BLOCK_THREADS = 512,
  CHL_BLOCK_STEP_ENTRIES = 4,
  CHL_BLOCK_HEADER_BYTES = 2 * CHL_WARP * 8,  // Each warp's sums, at two times.
  CHL_NOT_IN_SHARED = -1,
};

typedef struct __attribute__((aligned(16))) {
  int32_t first_row;
  int16_t num_rows, lane_bits;  // Each row has 2^lane_bits neighbouring lanes.
  int32_t first_step, num_steps;
} chl_block_slice;

// The part of chl_den_state that every time needs.
typedef struct __attribute__((aligned(16))) {
  uint32_t pdfs;  // The entry's in the low half, and the loop's in the high one.
  float loop_prob, initial, entry_leak;
} chl_block_row;

// An array that a block may copy to shared memory.
typedef struct {
  const void *data;
  int32_t shared_offset, bytes;
} chl_block_array;

// Shared memory holds the header, three floats for each column, and then what has an offset.
// There is one more column than rows: it holds zero, for the padding to read.
typedef struct {
  chl_block_array slices;  // With the most steps first.
  chl_block_array rows;
  chl_block_array weights;  // float[step][lane][4]
  chl_block_array columns;  // uint16_t[step][lane][4]
  int32_t num_slices;
  int32_t emissions_offset, emission_frames;  // chl_extended[frame][pdf]
  int32_t full_sent_offset;
} chl_block_direction;

typedef struct {
  chl_block_direction directions[2];
  // [sequence - first_sequence][forward's sent, backward's sent, backward's kept][two
  // times][column]
  chl_extended *full;
} chl_block_plan;

#endif
