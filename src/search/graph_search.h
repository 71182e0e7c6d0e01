// Viterbi beam search over a frozen graph, with the beams of Kaldi's LatticeFasterDecoder. A link's
// input is the index of its arc plus 1: see chl_label_link.
#ifndef CHL_SEARCH_GRAPH_SEARCH_H
#define CHL_SEARCH_GRAPH_SEARCH_H

#include "chainlat/decoder.h"
#include "search/frozen_graph.h"
#include "search/trellis.h"

typedef struct chl_graph_search chl_graph_search;

// Borrows both.
CHL_MUST_USE chl_status chl_graph_search_new(chl_graph_search **out, const chl_frozen_graph *graph,
                                             chl_trellis *trellis);
void chl_graph_search_free(chl_graph_search *search);

// The trellis must just have been started.
CHL_MUST_USE chl_status chl_graph_search_start(chl_graph_search *search,
                                               const chl_search_options *options);

// Takes one frame, with no NaN. Returns CHL_END, and changes nothing, if no token can take it.
CHL_MUST_USE chl_status chl_graph_search_advance(chl_graph_search *search, const float *scores);

// The state of each token of the frontier. Between frames, that is all that a search holds.
chl_ints *chl_graph_search_states(chl_graph_search *search);

// Joins the tokens in final states to the trellis's end. Returns CHL_END, and changes nothing, if
// there are none.
CHL_MUST_USE chl_status chl_graph_search_finish(chl_graph_search *search);

// The link with the labels of its arc.
static inline chl_link chl_label_link(const chl_frozen_graph *graph, chl_link link) {
  if (link.input == 0) return link;
  const chl_arc_labels labels = graph->labels.data[link.input - 1];
  link.input = labels.input;
  link.word = labels.word;
  return link;
}

#endif
