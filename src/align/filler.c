#include "align/filler.h"

#include "base/interrupt.h"
#include "base/macros.h"

static const float LEAST_UNIT_COST = 3;

// Each frame of CTC that is not blank is about one unit.
static void price_ctc(chl_align_costs *costs, const chl_units *units) {
  for (int32_t t = 0; t < costs->outputs.frames; t++) {
    const float *values = chl_outputs_frame(&costs->outputs, t);
    float pause = values[units->blank];
    if (units->separator != CHL_NO_UNIT) pause = CHL_MAX(pause, values[units->separator]);
    costs->filler.data[t] = (chl_filler_cost){costs->unit_cost, costs->best.data[t] - pause};
  }
}

// `before` and `after` have a path for each unit, after one for the start. Returns the best, and
// takes its cost from them all.
static chl_loop_path advance_loop(chl_loop_path *after, const chl_loop_path *before,
                                  const chl_align_costs *costs, const chl_units *units, int32_t t) {
  const chl_align_frame frame = chl_align_frame_at(costs, t);
  const int32_t count = chl_units_count(units);
  for (int32_t i = 0; i <= count; i++) {
    after[i] = before[i];
    after[i].cost += chl_column_cost(&frame, before[i].column);
  }
  for (const chl_loop_path *left = before; left <= before + count; left++) {
    // Without context only the best need go on, and with it only those close behind.
    if (left->cost > (units->has_left_context ? costs->unit_cost : 0)) continue;
    for (int32_t unit = 0; unit < count; unit++) {
      const chl_column_pair columns = chl_chain_columns(units, left->unit, unit);
      const double cost = left->cost + costs->unit_cost + chl_column_cost(&frame, columns.first);
      if (cost < after[unit + 1].cost)
        after[unit + 1] = (chl_loop_path){cost, unit, columns.later, t};
    }
  }
  chl_loop_path best = after[0];
  for (int32_t i = 1; i <= count; i++) {
    if (after[i].cost < best.cost) best = after[i];
  }
  // If no sequence of units allows this frame, the loop starts afresh.
  if (best.cost == INFINITY) {
    after[0].cost = 0;
    return (chl_loop_path){costs->unit_cost, CHL_NO_UNIT, CHL_NO_COLUMN, t};
  }
  for (int32_t i = 0; i <= count; i++) after[i].cost -= best.cost;
  return best;
}

// A chain model's columns mean something only in a possible order, and how far the best of them
// stands out varies from model to model. So a frame costs what it adds to the best path through a
// free loop of the units, which also tells where the silences are.
static chl_status price_chain(chl_align_costs *costs, const chl_units *units, chl_arena *arena) {
  const int32_t count = chl_units_count(units), frames = costs->outputs.frames;
  chl_loop_path *before = chl_arena_array(arena, chl_loop_path, (size_t)count + 1);
  chl_loop_path *after = chl_arena_array(arena, chl_loop_path, (size_t)count + 1);
  chl_loop_path *best = chl_arena_array(arena, chl_loop_path, (size_t)frames);
  CHL_TRY(arena->status);
  for (int32_t i = 0; i <= count; i++) {
    before[i] = (chl_loop_path){i == 0 ? 0 : INFINITY, i - 1, CHL_NO_COLUMN, 0};
  }
  for (int32_t t = 0; t < frames; t++) {
    if (t % 256 == 255) CHL_TRY(chl_check_interrupt());
    best[t] = advance_loop(after, before, costs, units, t);
    CHL_SWAP(before, after);
  }
  chl_price_loop(costs->filler.data, best, frames, units->silence);
  return CHL_OK;
}

float chl_filler_unit_cost(const chl_units *units) {
  return fmaxf(logf((float)chl_units_count(units)), LEAST_UNIT_COST);
}

chl_status chl_price_filler(chl_align_costs *costs, const chl_units *units) {
  costs->unit_cost = chl_filler_unit_cost(units);
  if (units->topology == CHL_UNITS_CTC) {
    price_ctc(costs, units);
    return CHL_OK;
  }
  chl_arena arena = {0};
  const chl_status status = price_chain(costs, units, &arena);
  chl_arena_clear(&arena);
  return status;
}
