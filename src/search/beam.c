#include "search/beam.h"

#include "base/macros.h"

chl_status chl_token_table_reset(chl_token_table *table, size_t count) {
  const int bits = 64 - __builtin_clzll(4 * CHL_MAX(count, 4) - 1);
  CHL_TRY(chl_vec_resize(&table->slots, (size_t)1 << bits));
  memset(table->slots.data, 0xff, table->slots.size * sizeof(int32_t));
  table->shift = 64 - bits;
  return CHL_OK;
}

// Moves the costs below the pivot, or with `or_equal` not above it, to the front, and counts them.
// It has no branch that depends on the costs, which a processor could not predict.
static size_t partition(float *costs, size_t count, float pivot, int or_equal) {
  size_t below = 0;
  for (size_t i = 0; i < count; i++) {
    const float cost = costs[i];
    costs[i] = costs[below];
    costs[below] = cost;
    below += (cost < pivot) | (or_equal & (cost == pivot));
  }
  return below;
}

// Hoare's quickselect, with the median of three as the pivot.
float chl_select_cost(float *costs, size_t count, size_t rank) {
  for (;;) {
    const float a = costs[count / 4], b = costs[count / 2], c = costs[count - 1 - count / 4];
    const float pivot = CHL_MAX(CHL_MIN(a, b), CHL_MIN(CHL_MAX(a, b), c));
    size_t below = partition(costs, count, pivot, 0);
    if (below == 0) {
      below = partition(costs, count, pivot, 1);
      if (rank < below) return pivot;
    }
    if (rank < below) {
      count = below;
    } else {
      costs += below;
      count -= below;
      rank -= below;
    }
  }
}

chl_quota chl_quota_of(float *costs, size_t count, size_t limit) {
  chl_quota quota = {chl_select_cost(costs, count, limit - 1), limit};
  for (size_t i = 0; i < count; i++) quota.ties -= costs[i] < quota.cutoff;
  return quota;
}
