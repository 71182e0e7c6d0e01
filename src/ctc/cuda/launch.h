// The CUDA back end of the CTC loss. Its calls queue work on the job's stream, and never wait.
#ifndef CHL_CTC_CUDA_LAUNCH_H
#define CHL_CTC_CUDA_LAUNCH_H

#include "base/error.h"
#include "ctc/job.h"

typedef struct chl_ctc_cuda chl_ctc_cuda;

// After a failure, `out` still needs freeing.
CHL_MUST_USE chl_status chl_ctc_cuda_new(chl_ctc_cuda **out, int32_t ordinal);
void chl_ctc_cuda_free(chl_ctc_cuda *cuda);

size_t chl_ctc_cuda_cell_bytes(const chl_ctc_call *call);

// Points the job at copies, in its workspace, of the integers that are on the host.
CHL_MUST_USE chl_status chl_ctc_cuda_forward(const chl_ctc_cuda *cuda, chl_ctc_job *job);
CHL_MUST_USE chl_status chl_ctc_cuda_backward(const chl_ctc_cuda *cuda, chl_ctc_job *job);

#endif
