// Normalising gives each path of a supervision the cost that it has in the denominator, and drops
// the paths that the denominator lacks. The objective is then never positive.
#ifndef CHL_CHAIN_NORMALIZE_H
#define CHL_CHAIN_NORMALIZE_H

#include "base/origin.h"
#include "chain/supervision.h"
#include "fst/matcher.h"

typedef struct {
  chl_fst fst;
  chl_matcher matcher;  // Borrows `fst`.
  int32_t max_label;
  chl_origin origin;
} chl_normalizer;

// Checks the normalisation FST that the caller has put in `fst`, scales its costs, and makes it fit
// for composition.
CHL_MUST_USE chl_status chl_normalizer_prepare(chl_normalizer *normalizer, float scale);

// Changes the supervision of one sequence in place. A constrained graph is left deterministic,
// minimal and layered, each label sequence having the cost of its best path; a cyclic graph keeps
// its other paths too. After a failure the supervision is fit only for clearing.
//
// Gives CHL_INVALID if no path is left, and CHL_LIMIT if a graph grows beyond `max_states`, or
// beyond ten times that before its dead ends are removed.
CHL_MUST_USE chl_status chl_normalize_supervision(chl_supervision *supervision,
                                                  const chl_normalizer *normalizer,
                                                  int32_t max_states);

// The same for a numerator graph of the caller's own, whose alternative paths add up as in the
// loss.
CHL_MUST_USE chl_status chl_normalize_graph(chl_fst *fst, const chl_normalizer *normalizer,
                                            int32_t max_states);

#endif
