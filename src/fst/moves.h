// The arcs of a tropical acceptor in a small form, for algorithms that sort and compare them.
#ifndef CHL_FST_MOVES_H
#define CHL_FST_MOVES_H

#include <math.h>

#include "base/vec.h"

typedef struct {
  int32_t label, next;
  float cost;
} chl_move;

typedef CHL_VEC(chl_move) chl_moves;

// By label, then destination, then cost.
void chl_sort_moves(chl_move *moves, size_t count);

// The nearest multiple of `step`. Never minus zero, so equal results have equal bytes.
static inline float chl_round_cost(float cost, float step) {
  return cost == 0 ? 0 : floorf(cost / step + 0.5F) * step + 0.0F;
}

#endif
