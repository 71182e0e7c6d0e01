// Discriminative supervision: the reference alignment and the denominator lattice of one or more
// sequences of equal length.
#ifndef CHL_DISC_SUPERVISION_H
#define CHL_DISC_SUPERVISION_H

#include "fst/fst.h"
#include "io/codec.h"

// Both run through all the sequences in turn. A zeroed supervision is valid and empty.
typedef struct chl_disc_supervision {
  float weight;
  int32_t num_sequences, frames_per_sequence;
  chl_ints alignment;  // A transition-id for each frame.
  chl_fst lattice;     // State-level and topologically sorted.
} chl_disc_supervision;

void chl_disc_supervision_clear(chl_disc_supervision *supervision);

// Gives CHL_INVALID unless the alignment and the lattice have the length that the counts claim, and
// the lattice's costs pass chl_fst_check_costs.
CHL_MUST_USE chl_status chl_disc_supervision_check(const chl_disc_supervision *supervision);

// Inside an object, so with no "\0B" header. Reading sorts the lattice, and checks the result.
CHL_MUST_USE chl_status chl_read_disc_supervision(chl_disc_supervision *supervision, chl_input *in);
void chl_write_disc_supervision(chl_output *out, const chl_disc_supervision *supervision);

#endif
