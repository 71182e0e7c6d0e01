// The CTC units that are worth trying in a frame.
#ifndef CHL_SEARCH_CUDA_LIKELY_UNITS_CUH
#define CHL_SEARCH_CUDA_LIKELY_UNITS_CUH

#include "search/cuda/block.cuh"

// Writes to `out`, in order, the items below `count` that are chosen, and counts them. `out` may be
// what they are read from. Every thread calls `choose`, with a false for an index past the end.
template <typename Choose>
DEVICE int32_t keep_units(chl_likely_unit *out, Block &block, int32_t count, Choose choose) {
  int32_t kept = 0;
  for (int32_t first = 0; first < count; first += num_threads()) {
    const int32_t own = first + thread_index();
    chl_likely_unit unit = {};
    const bool is_chosen = choose(unit, min(own, count - 1), own < count);
    const Scan<int32_t> chosen = block.count(is_chosen);
    if (is_chosen) out[kept + chosen.before] = unit;
    kept += chosen.all;
  }
  __syncthreads();
  return kept;
}

// The list is short, so each unit just counts those that go before it.
DEVICE void sort_units(chl_likely_unit *out, const chl_likely_unit *units, int32_t count) {
  for (int32_t i = thread_index(); i < count; i += num_threads()) {
    const chl_likely_unit own = units[i];
    int32_t rank = 0;
    for (int32_t j = 0; j < count; j++) {
      rank += units[j].cost < own.cost || (units[j].cost == own.cost && j < i);
    }
    out[rank] = own;
  }
  __syncthreads();
}

// Sets the frame's two lists. `lists` has room for twice the columns.
DEVICE void list_likely_units(chl_expansion &frame, Block &block, chl_likely_unit *lists) {
  const int32_t columns = frame.scorer.lexicon.num_columns;
  chl_likely_unit *found = lists, *likely = lists + columns;
  const float floor = chl_likely_floor(&frame);
  int32_t count =
      keep_units(found, block, columns, [&](chl_likely_unit &unit, int32_t i, bool is_real) {
        unit = {i, chl_column_cost(&frame, i)};
        return is_real && frame.scores[i] > floor && frame.scorer.lexicon.units[i].is_tried;
      });
  if (count > frame.max_likely) {
    Quota quota =
        Quota::of(block, count, frame.max_likely, [=](int32_t i) { return found[i].cost; });
    count = keep_units(found, block, count, [&](chl_likely_unit &unit, int32_t i, bool is_real) {
      unit = found[i];
      return quota.admits(block, is_real, unit.cost);
    });
  }
  frame.likely = {likely, count};
  frame.parting = {found, 0};
  if (count == 0) return;
  sort_units(likely, found, count);
  frame.parting.count =
      keep_units(found, block, count, [&](chl_likely_unit &unit, int32_t i, bool is_real) {
        unit = likely[i];
        return is_real && chl_may_follow_word(&frame, unit.unit);
      });
}

#endif
