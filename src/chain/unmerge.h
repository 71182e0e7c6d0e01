// Splits a supervision into one graph for each of its sequences.
#ifndef CHL_CHAIN_UNMERGE_H
#define CHL_CHAIN_UNMERGE_H

#include "chain/supervision.h"

// A zeroed struct is empty. One that is used again keeps its memory, so it soon stops allocating.
typedef struct {
  // Views of the arrays below or of the supervision's own graphs: never clear or change them.
  CHL_VEC(chl_fst) graphs;
  chl_sizes arc_begin;
  CHL_VEC(chl_arc) arcs;
  CHL_VEC(chl_weight) final;
  chl_ints frame_begin;
  chl_fst layered;
} chl_sequence_graphs;

// Takes linear time. The graphs last until `out` or the supervision changes.
//
// Unconstrained and end-to-end graphs are lent as they are. Those cut from a constrained graph
// start at state 0, have their states in order of frame, and have no epsilons: the ones that begin
// an unnormalised example are removed, as merging removes them. Merging moves a member's least
// final cost, which is zero in what Kaldi makes, to the next member, and there it stays.
//
// Gives CHL_INVALID unless a constrained graph is a concatenation of `num_sequences` graphs whose
// paths all have `frames_per_sequence` labels.
CHL_MUST_USE chl_status chl_unmerge_supervision(chl_sequence_graphs *out,
                                                const chl_supervision *supervision);
void chl_sequence_graphs_clear(chl_sequence_graphs *graphs);

#endif
