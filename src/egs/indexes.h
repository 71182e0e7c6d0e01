// Which sequence and frame each row of an example's matrices stands for.
#ifndef CHL_EGS_INDEXES_H
#define CHL_EGS_INDEXES_H

#include "io/codec.h"

// Kaldi gives each row an index (n, t, x): sequence, frame, and a spare that is nearly always 0.
// A run is `count` rows at frames t, t + 1, and so on. One run covers a typical input.
typedef struct {
  int32_t n, t, x, count;
} chl_index_run;

// No run continues the one before it, so equal lists of indexes have equal bytes.
typedef CHL_VEC(chl_index_run) chl_indexes;

static inline int32_t chl_index_run_last(chl_index_run run) { return run.t + (run.count - 1); }

// Extends the last run if `run` continues it. The last frame of `run` must fit an int32_t.
CHL_MUST_USE chl_status chl_indexes_add(chl_indexes *indexes, chl_index_run run);

typedef struct {
  int64_t rows;
  int32_t min_n, max_n, min_t, max_t;
} chl_index_bounds;

chl_index_bounds chl_indexes_bounds(const chl_indexes *indexes);

CHL_MUST_USE chl_status chl_read_indexes(chl_indexes *indexes, chl_input *in);
void chl_write_indexes(chl_output *out, const chl_indexes *indexes);

// The indexes of an output: every sequence at `first_t`, then every one at the next frame.
typedef struct {
  int32_t num_sequences, num_frames, first_t, t_step;
} chl_index_grid;

// Gives CHL_INVALID if the indexes form no grid.
CHL_MUST_USE chl_status chl_read_index_grid(chl_index_grid *grid, chl_input *in);
void chl_write_index_grid(chl_output *out, chl_index_grid grid);

#endif
