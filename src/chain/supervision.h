// Chain supervision: the numerator graphs of one or more sequences of equal length.
#ifndef CHL_CHAIN_SUPERVISION_H
#define CHL_CHAIN_SUPERVISION_H

#include "fst/fst.h"
#include "io/codec.h"

// The graphs are acceptors whose labels are pdf + 1. A zeroed supervision is valid and empty.
typedef struct chl_supervision {
  float weight;
  int32_t num_sequences, frames_per_sequence, label_dim;
  // Constrained: one acyclic graph through all the sequences in turn, each state at one frame.
  chl_fst fst;
  // Unconstrained and end-to-end: a cyclic graph for each sequence, in place of `fst`.
  CHL_VEC(chl_fst) sequence_fsts;
  bool borrows_graphs;  // The arrays of `sequence_fsts` belong to other supervisions.
  // One path's pdfs, which unmerged unconstrained examples carry.
  chl_ints alignment_pdfs;
} chl_supervision;

static inline bool chl_supervision_is_constrained(const chl_supervision *supervision) {
  return supervision->sequence_fsts.size == 0;
}

// Replaces `out`.
CHL_MUST_USE chl_status chl_supervision_copy(chl_supervision *out,
                                             const chl_supervision *supervision);
// Replaces any borrowed graphs with copies.
CHL_MUST_USE chl_status chl_supervision_own_graphs(chl_supervision *supervision);
void chl_supervision_clear(chl_supervision *supervision);

// Gives CHL_INVALID unless the supervision is what it claims: an acceptor for each sequence or one
// for all, with labels up to `label_dim`, whose paths, if it is constrained, have the right length.
CHL_MUST_USE chl_status chl_supervision_check(const chl_supervision *supervision);

// Inside an object, so with no "\0B" header. Reading checks the result.
CHL_MUST_USE chl_status chl_read_supervision(chl_supervision *supervision, chl_input *in);
CHL_MUST_USE chl_status chl_write_supervision(chl_output *out, const chl_supervision *supervision);

extern const chl_codec chl_supervision_codec;

#endif
