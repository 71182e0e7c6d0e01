// What both searches do to the tokens of a frame: find one by its state, and keep the best.
#ifndef CHL_SEARCH_BEAM_H
#define CHL_SEARCH_BEAM_H

#include <stdbool.h>

#include "base/vec.h"

// An open-addressed table from a search's states to the indices of a frame's tokens. The search
// hashes and compares its own states. A zeroed table is ready to be reset.
typedef struct {
  chl_ints slots;  // A token's index, or -1. Their number is a power of two.
  int shift;
} chl_token_table;

// Empties the table, and sizes it to be at most a quarter full with `count` tokens.
CHL_MUST_USE chl_status chl_token_table_reset(chl_token_table *table, size_t count);

static inline size_t chl_token_table_first(const chl_token_table *table, uint64_t key) {
  return (key * 0x9e3779b97f4a7c15U) >> table->shift;
}

static inline size_t chl_token_table_next(const chl_token_table *table, size_t slot) {
  return (slot + 1) & (table->slots.size - 1);
}

// The cost that would be at `rank`, from 0, if the costs were sorted. It reorders them, in linear
// time on average. None may be NaN.
float chl_select_cost(float *costs, size_t count, size_t rank);

// Admits an exact number of the cheapest, however many are tied.
typedef struct {
  float cutoff;
  size_t ties;  // How many more may cost exactly that.
} chl_quota;

// `limit` is from 1 to `count`. It reorders the costs.
chl_quota chl_quota_of(float *costs, size_t count, size_t limit);

static inline bool chl_quota_admits(chl_quota *quota, float cost) {
  if (cost != quota->cutoff || quota->ties == 0) return cost < quota->cutoff;
  quota->ties--;
  return true;
}

#endif
