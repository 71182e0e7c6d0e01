#include "loss/cuda/trellis/dense_split.h"

#include "base/macros.h"

// A column joins the rectangle if at least one dense row in this many uses it.
enum { COLUMN_RARITY = 16 };

static bool is_dense_row(const chl_sparse *matrix, int32_t row) {
  return 4 * chl_sparse_length(matrix, row) * (size_t)matrix->num_rows >
         matrix->begin[matrix->num_rows];
}

// The order is: dense rows alone, states that are both, dense columns alone, and the others.
// Returns how many columns are dense. `uses` starts as zeros.
static int32_t number_states(chl_split_matrix *out, const chl_sparse *matrix, int32_t *uses) {
  chl_dense_direction *sizes = &out->sizes;
  for (int32_t row = 0; row < matrix->num_rows; row++) {
    if (!is_dense_row(matrix, row)) continue;
    sizes->num_dense_rows++;
    for (size_t e = matrix->begin[row]; e < matrix->begin[row + 1]; e++) {
      uses[matrix->entries[e].column]++;
    }
  }
  int32_t count = 0, ends[4];
  for (int kind = 0; kind < 4; kind++) {
    for (int32_t state = 0; state < matrix->num_rows; state++) {
      const bool column = COLUMN_RARITY * uses[state] > sizes->num_dense_rows;
      if (is_dense_row(matrix, state) == (kind < 2) && column == (kind == 1 || kind == 2)) {
        out->places[state] = count++;
      }
    }
    ends[kind] = count;
  }
  sizes->first_column = ends[0];
  return ends[2] - ends[0];
}

static float *dense_weight(float *weights, const chl_dense_direction *sizes, int32_t row,
                           int32_t column) {
  const size_t tile = (size_t)(row / CHL_DENSE_TILE_ROWS);
  const size_t line = tile * CHL_DENSE_STEP_COLUMNS * (size_t)sizes->num_steps + (size_t)column;
  const int32_t lane = row % 8, quarter = row % CHL_DENSE_TILE_ROWS / 8;
  return weights + line * CHL_DENSE_TILE_ROWS + (4 * lane + (quarter ^ column % 4));
}

static void write_rows(chl_split_matrix *out, uint8_t *bytes, const chl_sparse *matrix,
                       int32_t num_columns) {
  const chl_dense_direction *sizes = &out->sizes;
  int32_t *begin = (int32_t *)(bytes + out->begin);
  chl_dense_entry *entries = (chl_dense_entry *)(bytes + out->entries);
  for (int32_t state = 0; state < matrix->num_rows; state++) {
    begin[out->places[state] + 1] = (int32_t)chl_sparse_length(matrix, state);
  }
  for (int32_t row = 0; row < matrix->num_rows; row++) begin[row + 1] += begin[row];
  for (int32_t state = 0; state < matrix->num_rows; state++) {
    const int32_t row = out->places[state];
    int32_t front = begin[row], back = begin[row + 1];
    for (size_t e = matrix->begin[state]; e < matrix->begin[state + 1]; e++) {
      const chl_dense_entry entry = {out->places[matrix->entries[e].column],
                                     matrix->entries[e].weight};
      const int32_t column = entry.column - sizes->first_column;
      const bool dense = row < sizes->num_dense_rows && column >= 0 && column < num_columns;
      entries[dense ? --back : front++] = entry;
      if (dense) *dense_weight((float *)(bytes + out->weights), sizes, row, column) = entry.weight;
    }
    ((int32_t *)(bytes + out->sparse_end))[row] = front;
    out->most_sparse = CHL_MAX(out->most_sparse, front - begin[row]);
  }
}

chl_status chl_split_dense(chl_split_matrix *out, chl_cuda_arrays *arrays, const chl_sparse *matrix,
                           chl_arena *arena) {
  const size_t count = (size_t)matrix->num_rows;
  *out = (chl_split_matrix){.places = chl_arena_array(arena, int32_t, count)};
  int32_t *uses = chl_arena_array(arena, int32_t, count);
  CHL_TRY(arena->status);
  const int32_t num_columns = number_states(out, matrix, uses);
  chl_dense_direction *sizes = &out->sizes;
  sizes->num_tiles = CHL_DIVIDE_UP(sizes->num_dense_rows, CHL_DENSE_TILE_ROWS);
  sizes->num_steps = CHL_DIVIDE_UP(num_columns, CHL_DENSE_STEP_COLUMNS);
  out->weights = chl_cuda_arrays_extend(
      arrays, (size_t)sizes->num_tiles * (size_t)sizes->num_steps * CHL_DENSE_STEP_BYTES);
  out->begin = chl_cuda_arrays_extend(arrays, (count + 1) * sizeof(int32_t));
  out->sparse_end = chl_cuda_arrays_extend(arrays, count * sizeof(int32_t));
  out->entries = chl_cuda_arrays_extend(arrays, matrix->begin[count] * sizeof(chl_dense_entry));
  CHL_TRY(arrays->status);
  write_rows(out, arrays->bytes.data, matrix, num_columns);
  return CHL_OK;
}
