// Graphs and lattices, from and to plain arrays. Make the chl_fst itself with chl_object_new.
#ifndef CHAINLAT_GRAPH_H
#define CHAINLAT_GRAPH_H

#include <stdint.h>

#include "chainlat/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct chl_fst chl_fst;

enum {
  CHL_GRAPH_TROPICAL = 0,         // Graph costs only.
  CHL_GRAPH_LATTICE = 1,          // Also acoustic costs. Transition-ids in, words out.
  CHL_GRAPH_COMPACT_LATTICE = 2,  // Words on both sides; transition-ids are in strings.
};

// Costs are negated natural logarithms. A state whose final graph cost is infinite is not final.
typedef struct {
  uint32_t size;
  int32_t kind;  // CHL_GRAPH_*.
  int32_t num_states;
  int32_t start;  // Or -1 for none.
  int64_t num_arcs;
  int64_t num_symbols;  // In all the strings.
  // One item for each arc.
  int32_t *sources, *destinations, *input_labels, *output_labels;
  float *graph_costs, *acoustic_costs;
  // One item for each state.
  float *final_graph_costs, *final_acoustic_costs;
  // The strings of all the arcs and then of all the states: string i is
  // symbols[string_offsets[i], string_offsets[i + 1]).
  int64_t *string_offsets;
  int32_t *symbols;
} chl_graph_arrays;

// Checks and copies the arrays, in linear time. Arcs may come in any order; those of one state keep
// theirs. NULL output labels repeat the input labels, NULL costs are zero, and NULL offsets make
// every string empty. Labels and symbols must not be negative, but for a lattice's word -1, nor a
// cost NaN or minus infinity: CHL_INVALID names the arc or state.
CHL_API CHL_MUST_USE chl_status chl_graph_from_arrays(chl_fst *out, const chl_graph_arrays *arrays);

// Sets the kind, start and counts, and fills each array that is not NULL, with the arcs ordered by
// source. So call it once with no arrays to learn their sizes.
CHL_API CHL_MUST_USE chl_status chl_graph_to_arrays(chl_graph_arrays *arrays, const chl_fst *graph);

#ifdef __cplusplus
}
#endif

#endif
