// The fields that chain and discriminative supervisions both begin with.
#ifndef CHL_CHAIN_COUNTS_H
#define CHL_CHAIN_COUNTS_H

#include "io/codec.h"

typedef struct {
  float weight;
  int32_t num_sequences, frames_per_sequence;
} chl_counts;

// Of either kind of supervision.
#define CHL_COUNTS_OF(supervision)                                   \
  ((chl_counts){(supervision)->weight, (supervision)->num_sequences, \
                (supervision)->frames_per_sequence})

#define CHL_SET_COUNTS(supervision, counts)                                                        \
  ((supervision)->weight = (counts).weight, (supervision)->num_sequences = (counts).num_sequences, \
   (supervision)->frames_per_sequence = (counts).frames_per_sequence)

static inline int64_t chl_total_frames(chl_counts counts) {
  return (int64_t)counts.num_sequences * counts.frames_per_sequence;
}

// Gives CHL_INVALID unless the weight is finite, and the counts are positive with a product that
// fits an int32_t.
CHL_MUST_USE chl_status chl_check_counts(chl_counts counts);

// Adds a member's sequences to those of a minibatch, if the two agree in weight and length.
CHL_MUST_USE chl_status chl_add_counts(chl_counts *total, chl_counts member);

// Reading checks them.
CHL_MUST_USE chl_status chl_read_counts(chl_counts *counts, chl_input *in);
void chl_write_counts(chl_output *out, chl_counts counts);

#endif
