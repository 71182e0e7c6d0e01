// A priority queue of ids. The least cost comes first, and of equal costs the least id.
#ifndef CHL_BASE_HEAP_H
#define CHL_BASE_HEAP_H

#include "base/vec.h"

typedef struct {
  double cost;
  int32_t id;
} chl_heap_item;

// A binary heap: data[0] is next. Free it with chl_vec_clear.
typedef CHL_VEC(chl_heap_item) chl_heap;

CHL_MUST_USE chl_status chl_heap_push(chl_heap *heap, double cost, int32_t id);
// The heap must not be empty.
chl_heap_item chl_heap_pop(chl_heap *heap);

#endif
