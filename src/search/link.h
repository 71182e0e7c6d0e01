// One step of a path between two nodes of a trellis, as the host and kernels both record it.
#ifndef CHL_SEARCH_LINK_H
#define CHL_SEARCH_LINK_H

#include <stdint.h>

enum { CHL_NO_LINK = -1 };

// As a link's word: one outside the vocabulary, which the links before it spell.
enum { CHL_SPELLED_WORD = -1 };

typedef struct {
  int32_t from, to;
  float total;  // Of the best path that ends with this link, on the footing of `to`'s cost.
  float graph, acoustic;
  int32_t input;  // 0 if it takes no frame.
  int32_t word;   // 0 for none.
} chl_link;

#endif
