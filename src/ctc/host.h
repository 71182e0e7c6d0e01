// The CPU and reference back ends of the CTC loss, which share sequences out among threads.
#ifndef CHL_CTC_HOST_H
#define CHL_CTC_HOST_H

#include "base/error.h"
#include "ctc/job.h"

typedef struct chl_ctc_host chl_ctc_host;

// After a failure, `out` still needs freeing.
CHL_MUST_USE chl_status chl_ctc_host_new(chl_ctc_host **out, const chl_loss_config *config);
void chl_ctc_host_free(chl_ctc_host *host);

size_t chl_ctc_host_cell_bytes(const chl_ctc_host *host, const chl_ctc_call *call);

// The job's lengths and labels must be valid.
CHL_MUST_USE chl_status chl_ctc_host_forward(chl_ctc_host *host, const chl_ctc_job *job);
CHL_MUST_USE chl_status chl_ctc_host_backward(chl_ctc_host *host, const chl_ctc_job *job);

#endif
