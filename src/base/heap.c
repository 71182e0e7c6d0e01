#include "base/heap.h"

#include <stdbool.h>

static bool precedes(chl_heap_item a, chl_heap_item b) {
  return a.cost != b.cost ? a.cost < b.cost : a.id < b.id;
}

chl_status chl_heap_push(chl_heap *heap, double cost, int32_t id) {
  const chl_heap_item item = {cost, id};
  CHL_TRY(chl_vec_reserve(heap, heap->size + 1));
  size_t hole = heap->size++;
  for (; hole > 0 && precedes(item, heap->data[(hole - 1) / 2]); hole = (hole - 1) / 2) {
    heap->data[hole] = heap->data[(hole - 1) / 2];
  }
  heap->data[hole] = item;
  return CHL_OK;
}

chl_heap_item chl_heap_pop(chl_heap *heap) {
  const chl_heap_item first = heap->data[0], last = heap->data[--heap->size];
  size_t hole = 0;
  for (size_t child = 1; child < heap->size; hole = child, child = 2 * hole + 1) {
    if (child + 1 < heap->size && precedes(heap->data[child + 1], heap->data[child])) child++;
    if (!precedes(heap->data[child], last)) break;
    heap->data[hole] = heap->data[child];
  }
  heap->data[hole] = last;
  return first;
}
