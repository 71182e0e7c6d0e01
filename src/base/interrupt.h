// Lets the caller stop a long call, as Python does on Ctrl-C. See chl_set_interrupt_check.
#ifndef CHL_BASE_INTERRUPT_H
#define CHL_BASE_INTERRUPT_H

#include "base/error.h"

// For the outer loop of anything that can take a second: `CHL_TRY(chl_check_interrupt());`. It
// costs a reading of the clock. It may run the caller's code, so hold no lock.
CHL_MUST_USE chl_status chl_check_interrupt(void);

// The same, however recent the last check was: for a system call that a signal has ended.
CHL_MUST_USE chl_status chl_check_interrupt_now(void);

// The same, but leaves the error message alone.
bool chl_is_interrupted_now(void);

static inline chl_status chl_interrupted(void) {
  return chl_fail(CHL_INTERRUPTED, "the call was interrupted");
}

#endif
