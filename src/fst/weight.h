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

static inline bool chl_weight_is_one(chl_weight weight) {
  return weight.graph == 0 && weight.acoustic == 0 && weight.string == 0;
}

static inline double chl_weight_cost(chl_weight weight) {
  return (double)weight.graph + (double)weight.acoustic;
}

// The nearest multiple of `step`. Never minus zero, so equal results have equal bytes.
static inline float chl_round_cost(float cost, float step) {
  return cost == 0 ? 0 : floorf(cost / step + 0.5F) * step + 0.0F;
}

// The product of the costs alone: the result has no string.
static inline chl_weight chl_costs_times(chl_weight a, chl_weight b) {
  return (chl_weight){a.graph + b.graph, a.acoustic + b.acoustic, 0};
}

// Undoes chl_costs_times. `b` must not be zero.
static inline chl_weight chl_costs_divide(chl_weight a, chl_weight b) {
  return (chl_weight){a.graph - b.graph, a.acoustic - b.acoustic, 0};
}

// Kaldi's order on costs: negative if `a` is better. The lower total wins, then the lower graph
// cost. Totals are rounded to float, as they are in Kaldi.
static inline int chl_costs_compare(chl_weight a, chl_weight b) {
  const float total_a = a.graph + a.acoustic, total_b = b.graph + b.acoustic;
  if (total_a != total_b) return total_a < total_b ? -1 : 1;
  return (a.graph > b.graph) - (a.graph < b.graph);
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

static inline chl_span chl_span_of(const chl_ints *values) {
  return (chl_span){values->data, values->size};
}

// Lends a string until the next is added.
static inline chl_span chl_strings_get(const chl_strings *strings, int32_t id) {
  if (id == 0) return (chl_span){NULL, 0};
  const size_t begin = id == 1 ? 0 : strings->ends.data[id - 2];
  return (chl_span){strings->symbols.data + begin, strings->ends.data[id - 1] - begin};
}

// `string` must not point into `strings`.
CHL_MUST_USE chl_status chl_strings_add(int32_t *id, chl_strings *strings, chl_span string);
// Makes a string of what has been appended to `symbols` since the last one.
CHL_MUST_USE chl_status chl_strings_close(int32_t *id, chl_strings *strings);
CHL_MUST_USE chl_status chl_strings_copy(chl_strings *out, const chl_strings *strings);
void chl_strings_clear(chl_strings *strings);

// Kaldi's order on strings: negative if `a` is better. The shorter wins, then the one with the
// larger symbol where they first differ.
int chl_span_compare(chl_span a, chl_span b);

// Kaldi's order on whole weights: costs, then strings.
static inline int chl_weight_compare(chl_weight a, chl_weight b, const chl_strings *strings) {
  const int order = chl_costs_compare(a, b);
  if (order != 0 || a.string == b.string) return order;
  return chl_span_compare(chl_strings_get(strings, a.string), chl_strings_get(strings, b.string));
}

// Adds the costs and joins the strings, which may add one to `strings`.
CHL_MUST_USE chl_status chl_weight_times(chl_weight *out, chl_strings *strings, chl_weight a,
                                         chl_weight b);

#endif
