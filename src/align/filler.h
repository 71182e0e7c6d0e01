// The price of speech whose words are unknown, as in a wildcard or a gap. It pays what it takes to
// name each of its units, the logarithm of their number, so it costs more than the right words do
// and less than wrong ones.
#ifndef CHL_ALIGN_FILLER_H
#define CHL_ALIGN_FILLER_H

#include "align/frame_costs.h"
#include "lang/units.h"

float chl_filler_unit_cost(const chl_units *units);

// Sets `unit_cost` and `filler` in prepared costs.
CHL_MUST_USE chl_status chl_price_filler(chl_align_costs *costs, const chl_units *units);

#endif
