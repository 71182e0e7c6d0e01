#include "fst/acceptor_arcs.h"

#include <stdbool.h>

static inline bool precedes(chl_acceptor_arc a, chl_acceptor_arc b) {
  if (a.label != b.label) return a.label < b.label;
  return a.next != b.next ? a.next < b.next : a.cost < b.cost;
}

// Shell's sort. Most lists hold a few arcs, and for them it is a plain insertion sort.
void chl_sort_acceptor_arcs(chl_acceptor_arc *arcs, size_t count) {
  size_t gap = 1;
  while (gap < count / 9) gap = 3 * gap + 1;
  for (; gap > 0; gap /= 3) {
    for (size_t i = gap; i < count; i++) {
      const chl_acceptor_arc arc = arcs[i];
      size_t j = i;
      for (; j >= gap && precedes(arc, arcs[j - gap]); j -= gap) arcs[j] = arcs[j - gap];
      arcs[j] = arc;
    }
  }
}
