// Rows are gathered into tiles whose columns fit the cache together. A tile grows by the row that
// has the largest share of its columns in the tile already, and its best leftover starts the next.
#include "loss/cpu/row_order.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/vec.h"

enum {
  TILE_COLUMNS = 160,
  LEVELS = 32,
  MOST_NEIGHBOURS = 512,
};

typedef struct {
  int32_t tile;    // The last in which it had a column; 0 for none.
  int32_t shared;  // Its columns in that tile.
  int32_t level;
  bool placed;
} row_status;

typedef struct {
  const chl_sparse *matrix, *transpose;
  row_status *rows;
  int32_t *column_tiles;
  int64_t *keys;
  CHL_VEC(int32_t) candidates[LEVELS + 1];
  int32_t tile, num_columns, unplaced;
  chl_arena arena;
} scratch;

static chl_status add_column(scratch *work, int32_t column) {
  if (work->column_tiles[column] == work->tile) return CHL_OK;
  work->column_tiles[column] = work->tile;
  work->num_columns++;
  const chl_sparse_entry *users = work->transpose->entries + work->transpose->begin[column];
  const size_t count = CHL_MIN(chl_sparse_length(work->transpose, column), MOST_NEIGHBOURS);
  for (size_t u = 0; u < count; u++) {
    const int32_t row = users[u].column;
    row_status *status = &work->rows[row];
    if (status->placed) continue;
    if (status->tile != work->tile) *status = (row_status){.tile = work->tile, .level = -1};
    const int32_t level =
        (int32_t)((size_t)++status->shared * LEVELS / chl_sparse_length(work->matrix, row));
    if (level > status->level) CHL_TRY(chl_vec_push(&work->candidates[level], row));
    status->level = level;
  }
  return CHL_OK;
}

static int32_t best_row(scratch *work) {
  for (int level = LEVELS; level >= 0; level--) {
    while (work->candidates[level].size > 0) {
      const int32_t row = work->candidates[level].data[--work->candidates[level].size];
      if (!work->rows[row].placed) return row;
    }
  }
  while (work->rows[work->unplaced].placed) work->unplaced++;
  return work->unplaced;
}

static int compare_keys(const void *left, const void *right) {
  const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

static void sort_by_length(int32_t *rows, int32_t count, scratch *work) {
  const int64_t sign = work->tile % 2 ? 1 : -1;
  for (int32_t i = 0; i < count; i++) {
    work->keys[i] =
        sign * (int64_t)chl_sparse_length(work->matrix, rows[i]) * (1LL << 32) + rows[i];
  }
  qsort(work->keys, (size_t)count, sizeof *work->keys, compare_keys);
  for (int32_t i = 0; i < count; i++) rows[i] = (int32_t)(work->keys[i] & INT32_MAX);
}

static chl_status order(int32_t *out, scratch *work) {
  const chl_sparse *matrix = work->matrix;
  work->rows = chl_arena_array(&work->arena, row_status, (size_t)matrix->num_rows);
  work->keys = chl_arena_array(&work->arena, int64_t, (size_t)matrix->num_rows);
  work->column_tiles = chl_arena_array(&work->arena, int32_t, (size_t)matrix->num_columns);
  CHL_TRY(work->arena.status);
  int32_t first = 0;
  for (int32_t i = 0; i < matrix->num_rows; i++) {
    const int32_t row = out[i] = best_row(work);
    const bool adds = work->rows[row].tile != work->tile || work->rows[row].level < LEVELS;
    if (i % 4 == 0 && i - first >= 16 && adds && work->num_columns >= TILE_COLUMNS) {
      sort_by_length(out + first, i - first, work);
      first = i;
      work->tile++;
      work->num_columns = 0;
      for (int level = 0; level <= LEVELS; level++) work->candidates[level].size = 0;
    }
    work->rows[row].placed = true;
    for (size_t e = matrix->begin[row]; e < matrix->begin[row + 1]; e++) {
      CHL_TRY(add_column(work, matrix->entries[e].column));
    }
  }
  sort_by_length(out + first, matrix->num_rows - first, work);
  return CHL_OK;
}

chl_status chl_order_rows(int32_t *out, const chl_sparse *matrix, const chl_sparse *transpose) {
  scratch work = {.matrix = matrix, .transpose = transpose, .tile = 1};
  const chl_status status = order(out, &work);
  for (int level = 0; level <= LEVELS; level++) chl_vec_clear(&work.candidates[level]);
  chl_arena_clear(&work.arena);
  return status;
}
