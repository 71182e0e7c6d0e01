#include "loss/sparse.h"

chl_status chl_sparse_transpose(chl_sparse *out, const chl_sparse *matrix, chl_arena *arena) {
  const size_t num_entries = matrix->begin[matrix->num_rows];
  *out = (chl_sparse){.num_rows = matrix->num_columns, .num_columns = matrix->num_rows};
  out->begin = chl_arena_array(arena, size_t, (size_t)out->num_rows + 2);
  out->entries = chl_arena_array(arena, chl_sparse_entry, num_entries);
  CHL_TRY(arena->status);
  // Counts go two places up, so that filling leaves each row's start where it belongs.
  for (size_t e = 0; e < num_entries; e++) out->begin[matrix->entries[e].column + (size_t)2]++;
  for (size_t row = 0; row < (size_t)out->num_rows; row++)
    out->begin[row + 2] += out->begin[row + 1];
  for (int32_t row = 0; row < matrix->num_rows; row++) {
    for (size_t e = matrix->begin[row]; e < matrix->begin[row + 1]; e++) {
      const chl_sparse_entry entry = matrix->entries[e];
      out->entries[out->begin[entry.column + 1]++] = (chl_sparse_entry){row, entry.weight};
    }
  }
  return CHL_OK;
}
