// The CPU's CTC aligner.
#ifndef CHL_ALIGN_CTC_CPU_H
#define CHL_ALIGN_CTC_CPU_H

#include "align/ctc/step.h"
#include "chainlat/align.h"

size_t chl_ctc_align_cpu_workspace(const chl_ctc_align_call *call);

// The call must have been checked. Fails only if it is interrupted.
CHL_MUST_USE chl_status chl_ctc_align_on_cpu(const chl_ctc_align_call *call,
                                             chl_trellis_step *step);

#endif
