// The prices of filler.c on a GPU. They are the same numbers, from the same operations.
#ifndef CHL_ALIGN_CUDA_FILLER_CUH
#define CHL_ALIGN_CUDA_FILLER_CUH

#include "align/cuda/utterance.cuh"

DEVICE void price_ctc(const Utterance &self, const chl_cuda_units &units) {
  for (int32_t t = thread_index(); t < self.outputs.frames; t += num_threads()) {
    const Scores scores = self.outputs.frame(t);
    float pause = scores[units.blank];
    if (units.separator != CHL_NO_UNIT) pause = fmaxf(pause, scores[units.separator]);
    self.filler[t] = {units.unit_cost, self.best[t] - pause};
  }
}

// The best path that ends in `unit` after frame t. `before` has the start's path, then each unit's.
DEVICE chl_loop_path advance_unit(const chl_loop_path *before, const Frame &frame,
                                  const chl_cuda_units &units, int32_t unit, int32_t t) {
  chl_loop_path path = before[unit + 1];
  path.cost += frame.cost(path.column);
  if (unit == CHL_NO_UNIT) return path;
  // Without context only the best path goes on, and that costs 0.
  const int32_t row_length = units.has_left_context ? units.count : 0;
  for (int32_t left = CHL_NO_UNIT; left < row_length; left++) {
    const double reached = units.has_left_context ? before[left + 1].cost : 0;
    if (reached > units.unit_cost) continue;
    const chl_column_pair columns = chl_find_column_pair(units.columns, row_length, left, unit);
    const double cost = reached + units.unit_cost + frame.cost(columns.first);
    if (cost < path.cost) path = {cost, unit, columns.later, t};
  }
  return path;
}

// Between barriers, a thread writes only its own units' paths, and only in `after`.
DEVICE void price_chain(Scans &block, const Utterance &self, const chl_cuda_units &units) {
  const int32_t size = units.count + 1;
  chl_loop_path *best = self.loop_paths + 2 * size;
  for (int32_t i = thread_index(); i < size; i += num_threads()) {
    self.loop_paths[i] = {i == 0 ? 0 : INFINITY, i - 1, CHL_NO_COLUMN, 0};
  }
  __syncthreads();
  for (int32_t t = 0; t < self.outputs.frames; t++) {
    const chl_loop_path *before = self.loop_paths + t % 2 * size;
    chl_loop_path *after = self.loop_paths + (t + 1) % 2 * size;
    const Frame frame = {self.outputs.frame(t), self.best[t], {}};
    Cheapest cheapest;
    for (int32_t i = thread_index(); i < size; i += num_threads()) {
      after[i] = advance_unit(before, frame, units, i - 1, t);
      cheapest.offer(after[i].cost, i);
    }
    cheapest = cheapest.in_block(block);
    if (cheapest.cost < INFINITY) {
      for (int32_t i = thread_index(); i < size; i += num_threads()) {
        if (i == cheapest.index) best[t] = after[i];
        after[i].cost -= cheapest.cost;
      }
    } else if (thread_index() == 0) {
      after[0].cost = 0;
      best[t] = {units.unit_cost, CHL_NO_UNIT, CHL_NO_COLUMN, t};
    }
    __syncthreads();
  }
  if (thread_index() == 0) chl_price_loop(self.filler, best, self.outputs.frames, units.silence);
}

// Needs `best`, and sets `filler`.
DEVICE void price_filler(Scans &block, const Utterance &self, const chl_cuda_units &units) {
  if (units.is_ctc) {
    price_ctc(self, units);
  } else {
    price_chain(block, self, units);
  }
  __syncthreads();
}

#endif
