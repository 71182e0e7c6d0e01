#include "fst/moves.h"

#include <stdbool.h>

static inline bool precedes(chl_move a, chl_move b) {
  if (a.label != b.label) return a.label < b.label;
  return a.next != b.next ? a.next < b.next : a.cost < b.cost;
}

// Shell's sort. Most lists hold a few moves, and for them it is a plain insertion sort.
void chl_sort_moves(chl_move *moves, size_t count) {
  size_t gap = 1;
  while (gap < count / 9) gap = 3 * gap + 1;
  for (; gap > 0; gap /= 3) {
    for (size_t i = gap; i < count; i++) {
      const chl_move move = moves[i];
      size_t j = i;
      for (; j >= gap && precedes(move, moves[j - gap]); j -= gap) moves[j] = moves[j - gap];
      moves[j] = move;
    }
  }
}
