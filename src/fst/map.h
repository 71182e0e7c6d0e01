// Changes to every label or weight of a graph, in place.
#ifndef CHL_FST_MAP_H
#define CHL_FST_MAP_H

#include "fst/sort.h"

// Each new cost is a mix of the two old ones.
typedef struct {
  double graph, acoustic_to_graph;
  double graph_to_acoustic, acoustic;
} chl_cost_mix;

// Computed in double and rounded once, as in Kaldi. Zero weights stay zero.
void chl_fst_mix_costs(chl_fst *fst, chl_cost_mix mix);

static inline void chl_fst_scale(chl_fst *fst, double graph_scale, double acoustic_scale) {
  chl_fst_mix_costs(fst, (chl_cost_mix){.graph = graph_scale, .acoustic = acoustic_scale});
}

// Adds to the graph cost of each arc that has an output label.
void chl_fst_add_word_penalty(chl_fst *fst, float penalty);

// Copies the labels of one side to the other.
void chl_fst_project(chl_fst *fst, chl_fst_side side);

void chl_fst_remove_strings(chl_fst *fst);
// Zero weights stay zero.
void chl_fst_remove_costs(chl_fst *fst);

// Makes the graph tropical: each weight becomes the sum of its costs.
void chl_fst_make_tropical(chl_fst *fst);

#endif
