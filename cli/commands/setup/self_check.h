// A small loss whose objective and derivative are known in closed form.
#ifndef CLI_SELF_CHECK_H
#define CLI_SELF_CHECK_H

#include <stdbool.h>

#include "chainlat/loss.h"

// Fails if the back end does, or if its results are wrong. `started` tells a back end that is not
// there from one that is broken.
CHL_MUST_USE chl_status cli_self_check(double *largest_error, bool *started,
                                       const chl_loss_config *config);

#endif
