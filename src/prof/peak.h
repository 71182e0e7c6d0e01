// The ledger's side of a memory profile: what was live at each device's peak.
#ifndef CHL_PROF_PEAK_H
#define CHL_PROF_PEAK_H

#include "prof/holdings.h"

typedef struct {
  chl_holding_list rows;  // Sorted by name.
  uint64_t total;
  uint64_t charged;       // The meter's reading at the peak, for a GPU.
  chl_failure uncharged;  // Why there is no reading.
} chl_peak;

// Reads how many of a GPU's bytes the whole process is charged with. It must not use the ledger.
typedef chl_status chl_process_meter(uint64_t *out, int32_t device);

// Fails if a profile is running.
CHL_MUST_USE chl_status chl_ledger_start_profile(chl_process_meter *meter);
void chl_ledger_stop_profile(void);

// Visits the host and then each GPU, if it has held anything. `visit` must not use the ledger.
// Fails if no profile is running, or if the profile lost a record for want of memory.
typedef void chl_peak_visitor(void *context, int32_t device, const chl_peak *peak);
CHL_MUST_USE chl_status chl_ledger_visit_peaks(chl_peak_visitor *visit, void *context);

// Gives a trace that has just started the present size of each device's holdings.
void chl_ledger_trace_totals(void);

#endif
