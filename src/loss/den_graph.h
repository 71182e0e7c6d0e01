// The denominator graph as a hidden Markov model, and the definition of its score.
//
// With x(t, pdf) = exp(output) and the leaky-HMM coefficient `leak`:
//
//   alpha(0, j)     = initial(j)
//   leaked(t, i)    = alpha(t, i) + leak * initial(i) * sum_k alpha(t, k)
//   alpha(t + 1, j) = sum over arcs i -> j of leaked(t, i) * prob * x(t, pdf)
//   p               = sum_i leaked(frames, i) * final(i)
//
// For chunks (Povey et al., "Purely sequence-trained neural networks for ASR based on lattice-free
// MMI", 2016), `initial` is the graph's average occupancy and `final` is one, since a chunk may
// start and end anywhere, and outputs are clamped to [-30, 30]. An exact graph starts at its start
// state, ends with its own final probabilities, and has neither leak nor clamp.
#ifndef CHL_LOSS_DEN_GRAPH_H
#define CHL_LOSS_DEN_GRAPH_H

#include "fst/fst.h"

typedef struct {
  int32_t next, pdf;
  float prob;
} chl_den_arc;

typedef struct {
  int32_t num_states, num_pdfs;
  size_t *arc_begin;  // State i is left by arcs[arc_begin[i], arc_begin[i + 1]).
  chl_den_arc *arcs;
  float *initial, *final;
  bool exact;
} chl_den_graph;

// Checks that the labels are pdf + 1 and the costs usable.
CHL_MUST_USE chl_status chl_den_graph_init(chl_den_graph *out, const chl_fst *fst, int32_t num_pdfs,
                                           bool exact);
void chl_den_graph_clear(chl_den_graph *graph);

#endif
