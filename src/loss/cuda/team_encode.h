// Counts what a run of row groups needs as a tile, and writes the tile in the form of
// team_layout.h.
#ifndef CHL_LOSS_CUDA_TEAM_ENCODE_H
#define CHL_LOSS_CUDA_TEAM_ENCODE_H

#include "loss/cuda/team_cut.h"

// An item's place in the list of the tile that last had it.
typedef struct {
  uint32_t tile;
  int32_t slot;
} chl_tile_mark;

typedef struct {
  const chl_team_input *input;
  int32_t long_steps;  // A group with more is sliced.
  uint32_t current;
  chl_tile_mark *sources, *pdfs;
  struct chl_group_steps *by_steps;
} chl_tile_encoder;

// The encoder's memory belongs to the arena.
CHL_MUST_USE chl_status chl_tile_encoder_init(chl_tile_encoder *out, const chl_team_input *input,
                                              int32_t team_size, chl_arena *arena);

// Starts a tile with one group. It is direct if that alone is too much for shared memory.
chl_team_tile chl_tile_begin(chl_tile_encoder *encoder, int32_t group);
// Adds a group to the latest tile. If it does not fit, the tile stays as it was, and is finished.
bool chl_tile_extend(chl_team_tile *tile, chl_tile_encoder *encoder, int32_t group);

// Appends the tile of the groups from `first` to `end`, which must fit.
CHL_MUST_USE chl_status chl_tile_encode(chl_team_tile *out, chl_cuda_arrays *arrays,
                                        chl_tile_encoder *encoder, int32_t first, int32_t end);

#endif
