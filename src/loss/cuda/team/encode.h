// Shares a tile's groups among the warps, and writes it in the form of layout.h.
#ifndef CHL_LOSS_CUDA_TEAM_ENCODE_H
#define CHL_LOSS_CUDA_TEAM_ENCODE_H

#include "loss/cuda/team/tile.h"

// Appends the tile of the groups from `first` to `end`, which must fit.
CHL_MUST_USE chl_status chl_tile_encode(chl_team_tile *out, chl_cuda_arrays *arrays,
                                        chl_tile_encoder *encoder, int32_t first, int32_t end);

#endif
