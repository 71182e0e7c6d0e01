#include "loss/cuda/trellis/block_slices.h"

#include <stdlib.h>

#include "base/macros.h"

enum {
  // A slice's overhead is about this many steps, so a row's lanes get no fewer.
  LEAST_STEPS = 4,
  BUSY_WARPS = 8,  // Enough to hide the latency of shared memory.
  BANKS = 32,
  LOOK_AHEAD = 32,  // Entries that a lane searches for one in a free bank.
  // A matrix with more steps is limited by L2, not by bank conflicts, and is not reordered.
  MOST_ORDERED_STEPS = 512,
};

typedef struct {
  int32_t state, length, first_column;
} row_length;

static int32_t count_steps(const row_length *row) {
  return CHL_DIVIDE_UP(row->length, CHL_BLOCK_STEP_ENTRIES);
}

// Rows that begin with the same column tend to share many, and lanes that read the same word of
// shared memory are served at once.
static int longest_row_first(const void *left, const void *right) {
  const row_length *a = left, *b = right;
  if (count_steps(a) != count_steps(b)) return count_steps(b) - count_steps(a);
  return a->first_column != b->first_column ? a->first_column - b->first_column
                                            : a->state - b->state;
}

static int longest_slice_first(const void *left, const void *right) {
  const chl_block_slice *a = left, *b = right;
  return a->num_steps != b->num_steps ? b->num_steps - a->num_steps : a->first_row - b->first_row;
}

static void cut(chl_sliced_matrix *out, chl_block_slice *slices, const row_length *rows,
                const chl_sparse *matrix) {
  const size_t fair_share =
      matrix->begin[matrix->num_rows] / ((size_t)CHL_BLOCK_STEP_ENTRIES * CHL_WARP * BUSY_WARPS);
  const int32_t most_steps = (int32_t)CHL_MAX(fair_share, LEAST_STEPS);
  for (int32_t first = 0; first < matrix->num_rows;) {
    const int32_t steps = count_steps(&rows[first]);
    int16_t bits = 0;
    while (1 << bits < CHL_WARP && steps > most_steps << bits) bits++;
    const chl_block_slice slice = {first,
                                   (int16_t)CHL_MIN(CHL_WARP >> bits, matrix->num_rows - first),
                                   bits, out->num_steps, CHL_DIVIDE_UP(steps, 1 << bits)};
    slices[out->num_slices++] = slice;
    out->num_steps += slice.num_steps;
    first += slice.num_rows;
  }
}

// The slice's entries, and where each lane's next one goes.
typedef struct {
  float *weights;
  uint16_t *columns;
} slice_entries;

static size_t entry_index(int32_t lane, int32_t k) {
  return ((size_t)(k / CHL_BLOCK_STEP_ENTRIES) * CHL_WARP + (size_t)lane) * CHL_BLOCK_STEP_ENTRIES +
         (size_t)(k % CHL_BLOCK_STEP_ENTRIES);
}

// The padding reads the column after the last, with a weight of zero.
static void write_entries(slice_entries out, const chl_block_slice *slice, const row_length *rows,
                          const chl_sparse *matrix, const int32_t *places) {
  const int32_t lanes = 1 << slice->lane_bits;
  for (int32_t i = 0; i < CHL_WARP * CHL_BLOCK_STEP_ENTRIES * slice->num_steps; i++) {
    out.columns[i] = (uint16_t)matrix->num_columns;
  }
  for (int32_t r = 0; r < slice->num_rows; r++) {
    const row_length row = rows[slice->first_row + r];
    for (int32_t e = 0; e < row.length; e++) {
      const chl_sparse_entry entry = matrix->entries[matrix->begin[row.state] + (size_t)e];
      const size_t at = entry_index(r * lanes + e % lanes, e / lanes);
      out.weights[at] = entry.weight;
      if (entry.weight > 0) out.columns[at] = (uint16_t)places[entry.column];
    }
  }
}

// Lanes that read different words of one bank of shared memory take turns. This reorders each
// lane's entries, greedily, so that few do.
static void avoid_bank_conflicts(slice_entries entries, int32_t count) {
  for (int32_t k = 0; k < count; k++) {
    int32_t column_in_bank[BANKS], turns[BANKS] = {0};
    for (int32_t i = 0; i < CHL_WARP; i++) {
      const int32_t lane = (i + 7 * k) % CHL_WARP;  // The last to choose has the least choice.
      size_t best = 0;
      int32_t least = INT32_MAX;
      for (int32_t j = k; j < CHL_MIN(k + LOOK_AHEAD, count) && least > 0; j++) {
        const size_t at = entry_index(lane, j);
        const int32_t column = entries.columns[at], bank = column % BANKS;
        const bool shares = turns[bank] > 0 && column_in_bank[bank] == column;
        // Padding fits nearly anywhere, so it is saved for when nothing else does.
        const int32_t cost = (shares ? 0 : 1 + 2 * turns[bank]) + 2 * (entries.weights[at] == 0);
        if (cost < least) best = at;
        least = CHL_MIN(least, cost);
      }
      const size_t at = entry_index(lane, k);
      CHL_SWAP(entries.weights[at], entries.weights[best]);
      CHL_SWAP(entries.columns[at], entries.columns[best]);
      const int32_t column = entries.columns[at], bank = column % BANKS;
      turns[bank] += turns[bank] == 0 || column_in_bank[bank] != column;
      column_in_bank[bank] = column;
    }
  }
}

chl_status chl_slice_matrix(chl_sliced_matrix *out, chl_cuda_arrays *arrays,
                            const chl_sparse *matrix, chl_arena *arena) {
  const size_t count = (size_t)matrix->num_rows;
  *out = (chl_sliced_matrix){.places = chl_arena_array(arena, int32_t, count)};
  row_length *rows = chl_arena_array(arena, row_length, count);
  chl_block_slice *slices = chl_arena_array(arena, chl_block_slice, count);
  CHL_TRY(arena->status);
  for (int32_t state = 0; state < matrix->num_rows; state++) {
    const int32_t length = (int32_t)chl_sparse_length(matrix, state);
    rows[state] =
        (row_length){state, length, length > 0 ? matrix->entries[matrix->begin[state]].column : 0};
  }
  qsort(rows, count, sizeof *rows, longest_row_first);
  for (int32_t row = 0; row < matrix->num_rows; row++) out->places[rows[row].state] = row;
  cut(out, slices, rows, matrix);
  qsort(slices, (size_t)out->num_slices, sizeof *slices, longest_slice_first);

  const size_t step_entries = (size_t)CHL_WARP * CHL_BLOCK_STEP_ENTRIES;
  const size_t entries = step_entries * (size_t)out->num_steps;
  out->slices = chl_cuda_arrays_append(arrays, slices, (size_t)out->num_slices * sizeof *slices);
  out->weights = chl_cuda_arrays_extend(arrays, entries * sizeof(float));
  out->columns = chl_cuda_arrays_extend(arrays, entries * sizeof(uint16_t));
  CHL_TRY(arrays->status);
  for (const chl_block_slice *slice = slices; slice != slices + out->num_slices; slice++) {
    const size_t first = step_entries * (size_t)slice->first_step;
    const slice_entries own = {(float *)(arrays->bytes.data + out->weights) + first,
                               (uint16_t *)(arrays->bytes.data + out->columns) + first};
    write_entries(own, slice, rows, matrix, out->places);
    if (out->num_steps <= MOST_ORDERED_STEPS) {
      avoid_bank_conflicts(own, CHL_BLOCK_STEP_ENTRIES * slice->num_steps);
    }
  }
  return CHL_OK;
}
