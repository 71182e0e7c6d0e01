// A decoding graph laid out for search, in flat arrays with no pointers between them. What the
// inner loop reads takes 12 bytes an arc; the labels lie apart, for the few arcs that a result has.
#ifndef CHL_SEARCH_FROZEN_GRAPH_H
#define CHL_SEARCH_FROZEN_GRAPH_H

#include "fst/fst.h"
#include "hmm/transition_model.h"
#include "search/graph_rules.h"

typedef struct {
  int32_t input, word;
} chl_arc_labels;

// A zeroed one is empty.
typedef struct {
  int32_t start, max_height;
  int32_t num_columns;               // The model's pdfs, or else the highest input label.
  CHL_VEC(chl_frozen_state) states;  // With one more to end the last.
  CHL_VEC(chl_frozen_arc) arcs;
  CHL_VEC(chl_arc_labels) labels;
} chl_frozen_graph;

// Replaces `out`. Input labels are the model's transition-ids or, if that is NULL, columns plus 1.
// Gives CHL_INVALID for an empty graph, a label that the model lacks or a cycle of epsilon arcs.
CHL_MUST_USE chl_status chl_freeze_graph(chl_frozen_graph *out, const chl_fst *graph,
                                         const chl_transition_model *model);
void chl_frozen_graph_clear(chl_frozen_graph *graph);

// For chl_read_file. A graph in OpenFst's `const` layout, as HCLG usually is, is converted as it
// arrives, so that only the result is ever in memory.
typedef struct {
  chl_frozen_graph *out;
  const chl_transition_model *model;
} chl_graph_to_freeze;

extern const chl_codec chl_frozen_graph_codec;

#endif
