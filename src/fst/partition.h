// A partition of a graph's states into classes that are only ever split.
#ifndef CHL_FST_PARTITION_H
#define CHL_FST_PARTITION_H

#include <stdint.h>

#include "base/alloc.h"

// The members of class c are members[begin[c]] up to members[end[c]].
typedef struct {
  int32_t num_classes;
  int32_t *class_of, *place;  // By state; `place` is the index in `members`.
  int32_t *members;
  int32_t *begin, *end;  // By class.
} chl_partition;

// Puts all the states, of which there is at least one, in class 0. The arena owns the arrays.
CHL_MUST_USE chl_status chl_partition_init(chl_partition *partition, int32_t num_states,
                                           chl_arena *arena);

static inline int32_t chl_class_size(const chl_partition *partition, int32_t state) {
  const int32_t id = partition->class_of[state];
  return partition->end[id] - partition->begin[id];
}

// Parts `count` distinct states of one class from the rest of it, if there is a rest, in time
// proportional to `count`. The smaller side becomes the new, last class, so a state changes class
// at most log2(num_states) times.
void chl_partition_split(chl_partition *partition, const int32_t *states, int32_t count);

#endif
