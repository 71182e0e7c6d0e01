// A way to compute the CTC loss of one sequence on the host.
#ifndef CHL_CTC_METHOD_H
#define CHL_CTC_METHOD_H

#include "base/error.h"
#include "ctc/job.h"

// Both functions take a sequence with at least one frame, and no more labels than frames.
typedef struct {
  size_t (*cell_bytes)(const chl_ctc_call *call);
  // Sets the loss of job->sequences[n].
  chl_status (*forward)(const chl_ctc_job *job, int32_t n);
  // Writes the gradient of the sequence's own frames, given that its loss is finite.
  chl_status (*backward)(const chl_ctc_job *job, int32_t n);
} chl_ctc_method;

// Plain float64, in the log domain.
extern const chl_ctc_method chl_ctc_reference;

static inline size_t chl_ctc_element_size(int32_t type) {
  return type == CHL_FLOAT64 ? 8 : type == CHL_FLOAT32 ? 4 : 2;
}

static inline void *chl_ctc_row(const chl_tensor *tensor, int32_t n, int32_t t) {
  const int64_t index = n * tensor->sequence_stride + t * tensor->frame_stride;
  return (char *)tensor->data + index * (int64_t)chl_ctc_element_size(tensor->type);
}

#endif
