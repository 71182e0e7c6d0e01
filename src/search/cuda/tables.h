// Copying what the searches read to a GPU.
#ifndef CHL_SEARCH_CUDA_TABLES_H
#define CHL_SEARCH_CUDA_TABLES_H

#include "search/boost.h"
#include "search/cuda/plan.h"
#include "search/frozen_graph.h"

// Places arrays one after another in a block on the device. A zeroed one only measures them.
typedef struct {
  char *device;
  char *staging;  // If not NULL, they are written here for one upload later, and else uploaded now.
  size_t size;
  chl_status status;
} chl_placer;

// The bytes that an array takes up in such a block.
static inline size_t chl_placed_size(size_t bytes) { return CHL_ROUND_UP(bytes, 16); }

// Returns its address on the device. With no `items`, it only leaves space.
void *chl_place(chl_placer *placer, const void *items, size_t bytes);

// These return the same tables, with addresses on the device.
chl_graph_tables chl_place_graph(chl_placer *placer, const chl_frozen_graph *graph);
chl_lexicon_tables chl_place_lexicon(chl_placer *placer, const chl_vocabulary *vocabulary);
chl_boost_tables chl_place_boost(chl_placer *placer, const chl_boost *boost);

#endif
