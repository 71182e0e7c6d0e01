// Checks of a chl_ctc_call. Each fails with CHL_INVALID, or CHL_LIMIT, and names the argument.
#ifndef CHL_CTC_ARGUMENTS_H
#define CHL_CTC_ARGUMENTS_H

#include "base/error.h"
#include "ctc/job.h"

// Reads no array.
CHL_MUST_USE chl_status chl_ctc_check_shape(const chl_ctc_call *call);

// Checks the lengths and labels as far as they are on the host.
CHL_MUST_USE chl_status chl_ctc_check_integers(const chl_ctc_call *call, bool has_device);

#endif
