// A priority queue of states, lowest first. It is the inner loop of determinisation, so unlike
// chl_heap it is inline and has no costs to compare.
#ifndef CHL_LAT_STATE_QUEUE_H
#define CHL_LAT_STATE_QUEUE_H

#include "base/vec.h"

// A binary heap. Free it with chl_vec_clear.
typedef chl_ints chl_state_queue;

CHL_MUST_USE static inline chl_status chl_state_queue_push(chl_state_queue *queue, int32_t state) {
  CHL_TRY(chl_vec_reserve(queue, queue->size + 1));
  int32_t *heap = queue->data;
  size_t hole = queue->size++;
  for (; hole > 0 && state < heap[(hole - 1) / 2]; hole = (hole - 1) / 2) {
    heap[hole] = heap[(hole - 1) / 2];
  }
  heap[hole] = state;
  return CHL_OK;
}

// The queue must not be empty.
static inline int32_t chl_state_queue_pop(chl_state_queue *queue) {
  int32_t *heap = queue->data;
  const size_t size = --queue->size;
  const int32_t first = heap[0], last = heap[size];
  size_t hole = 0;
  for (size_t child = 1; child < size; hole = child, child = 2 * hole + 1) {
    child += heap[child + 1] < heap[child];  // heap[size] is `last`, which ends the loop if chosen.
    if (heap[child] >= last) break;
    heap[hole] = heap[child];
  }
  heap[hole] = last;
  return first;
}

#endif
