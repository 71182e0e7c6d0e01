// Valid costs can add up to -infinity or NaN, which no reader would take back.
#ifndef CHL_CHAIN_OVERFLOW_H
#define CHL_CHAIN_OVERFLOW_H

#include "fst/fst.h"

#define CHL_OVERFLOW_MESSAGE "the costs are too large to add"

// Gives CHL_INVALID if that happened in the making of `fst`.
CHL_MUST_USE static inline chl_status chl_check_no_overflow(const chl_fst *fst) {
  return chl_context(chl_fst_check_costs(fst), CHL_OVERFLOW_MESSAGE);
}

#endif
