// What the program needs of a chl_batch beyond the public interface.
#ifndef CHL_LOSS_BATCH_H
#define CHL_LOSS_BATCH_H

#include "chainlat/loss.h"

// Appends a sequence with no numerator, for timing the denominator alone.
CHL_MUST_USE chl_status chl_batch_add_denominator_only(chl_batch *batch, int32_t frames);

#endif
