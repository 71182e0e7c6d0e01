// The parts of filler.h's prices that the host and a GPU share.
#ifndef CHL_ALIGN_FILLER_RULES_H
#define CHL_ALIGN_FILLER_RULES_H

#include <stdbool.h>
#include <stdint.h>

#include "gpu/portable.h"

// Of CHL_ANY_COLUMN and CHL_PAUSE_COLUMN.
typedef struct {
  float any, pause;
} chl_filler_cost;

CHL_PORTABLE bool chl_is_pause(chl_filler_cost cost) { return cost.pause <= cost.any; }

// The best path through a free loop of a chain model's units that ends in some unit.
typedef struct {
  double cost;
  int32_t unit, column, begin;  // The column that it repeats, and its first frame.
} chl_loop_path;

// `best` has each frame's best path, with what that frame added to its cost. A negative unit is
// none.
CHL_PORTABLE void chl_price_loop(chl_filler_cost *filler, const chl_loop_path *best, int32_t frames,
                                 int32_t silence) {
  // What a frame costs more as a pause if it is speech, and as speech if it is a pause.
  const float wrong_kind_cost = 2;
  // Added to each frame of speech, or the filler would take the end of the word before it.
  const float speech_cost = 0.1F;
  for (int32_t t = frames - 1; t >= 0;) {
    const chl_loop_path last = best[t];
    const bool is_silent = last.unit == silence && last.unit >= 0;
    for (; t >= last.begin; t--) {
      const float cost = (float)best[t].cost + (is_silent ? 0 : speech_cost);
      filler[t].any = is_silent ? cost + wrong_kind_cost : cost;
      filler[t].pause = is_silent ? cost : cost + wrong_kind_cost;
    }
  }
}

#endif
