// The n-gram of units behind an exact denominator. Unlike Kaldi's phone LM it is smoothed, so that
// a transcript that it has never seen still has a path. The smoothing is that of Witten and Bell
// (1991), interpolated: p(u | h) = (c(h, u) + T p(u | h')) / (c(h) + T), where T units were seen
// after h.
#ifndef CHL_GRAPH_UNIT_LM_H
#define CHL_GRAPH_UNIT_LM_H

#include "fst/fst.h"

enum { CHL_MAX_UNIT_LM_ORDER = 4 };

// Zero it and call chl_unit_counts_begin.
typedef struct {
  int32_t num_units, order;
  // counts[n] has a cell for every n-gram, whose number has a digit for each unit, the latest last.
  // Unit u is digit u + 1, and 0 is the edge of the utterance.
  double *counts[CHL_MAX_UNIT_LM_ORDER + 1];
  size_t sizes[CHL_MAX_UNIT_LM_ORDER + 1];
} chl_unit_counts;

// Lowers the order if there are too many units for it.
CHL_MUST_USE chl_status chl_unit_counts_begin(chl_unit_counts *counts, int32_t num_units,
                                              int32_t order);
void chl_unit_counts_add(chl_unit_counts *counts, chl_span units);
void chl_unit_counts_clear(chl_unit_counts *counts);

// Replaces `out` with the `unit_lm` of chl_training_graphs. The arcs of `excluded`, a unit or -1,
// cost infinity. Beyond a bigram, only the commonest histories get states, which bounds the graph.
CHL_MUST_USE chl_status chl_estimate_unit_lm(chl_fst *out, chl_unit_counts *counts,
                                             int32_t excluded);

#endif
