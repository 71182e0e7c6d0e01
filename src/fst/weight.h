// One weight type for tropical graphs, lattices and compact lattices.
//
// A tropical weight has no acoustic cost and no string; a lattice weight has no string. Costs are
// negated natural logarithms. The zero of the semiring has both costs infinite.
#ifndef CHL_FST_WEIGHT_H
#define CHL_FST_WEIGHT_H

#include <math.h>
#include <stdbool.h>

#include "base/vec.h"

typedef struct {
  float graph, acoustic;
  int32_t string;  // An id in the graph's chl_strings; 0 is the empty string.
} chl_weight;

#define CHL_WEIGHT_ONE ((chl_weight){0, 0, 0})
#define CHL_WEIGHT_ZERO ((chl_weight){INFINITY, INFINITY, 0})

static inline chl_weight chl_tropical(float cost) {
  return cost == INFINITY ? CHL_WEIGHT_ZERO : (chl_weight){cost, 0, 0};
}

static inline bool chl_weight_is_zero(chl_weight weight) { return weight.graph == INFINITY; }

static inline double chl_weight_cost(chl_weight weight) {
  return (double)weight.graph + (double)weight.acoustic;
}

// The strings (of transition-ids) of one graph. Equal strings may have different ids.
typedef struct {
  chl_ints symbols;
  chl_sizes ends;  // String i, from 1, ends at ends[i - 1].
} chl_strings;

typedef struct {
  const int32_t *data;
  size_t size;
} chl_span;

// Lends a string until the next is added.
static inline chl_span chl_strings_get(const chl_strings *strings, int32_t id) {
  if (id == 0) return (chl_span){NULL, 0};
  const size_t begin = id == 1 ? 0 : strings->ends.data[id - 2];
  return (chl_span){strings->symbols.data + begin, strings->ends.data[id - 1] - begin};
}

// `string` must not point into `strings`.
CHL_MUST_USE chl_status chl_strings_add(int32_t *id, chl_strings *strings, chl_span string);
void chl_strings_clear(chl_strings *strings);

#endif
