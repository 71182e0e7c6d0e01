#include "base/interrupt.h"

#include <stddef.h>

#include "base/clock.h"

// Python's check takes the GIL, which can mean a wait of 5 ms.
static const double seconds_between_checks = 0.1;

static _Thread_local struct {
  chl_interrupt_check *check;
  void *context;
  double next_time;
  bool is_checking;  // The check may itself call the library.
} hook;

void chl_set_interrupt_check(chl_interrupt_check *check, void *context) {
  hook.check = check;
  hook.context = context;
  hook.next_time = 0;
}

bool chl_is_interrupted_now(void) {
  if (hook.check == NULL || hook.is_checking) return false;
  hook.is_checking = true;
  const bool stop = hook.check(hook.context);
  hook.is_checking = false;
  hook.next_time = stop ? 0 : chl_seconds() + seconds_between_checks;
  return stop;
}

chl_status chl_check_interrupt_now(void) {
  return chl_is_interrupted_now() ? chl_interrupted() : CHL_OK;
}

chl_status chl_check_interrupt(void) {
  return hook.check == NULL || chl_seconds() < hook.next_time ? CHL_OK : chl_check_interrupt_now();
}
