// Sending the lengths and labels of a CTC call to the GPU without waiting for its stream.
#ifndef CHL_CTC_CUDA_UPLOAD_H
#define CHL_CTC_CUDA_UPLOAD_H

#include "base/error.h"
#include "ctc/job.h"

// Copies the arrays that are on the host to job->lengths and job->labels, and points job->call at
// the copies. A CUDA graph cannot capture this, so it fails if there is any to copy then.
CHL_MUST_USE chl_status chl_ctc_upload_integers(chl_ctc_job *job);

#endif
