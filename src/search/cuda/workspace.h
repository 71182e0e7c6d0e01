// How a batch uses the device: the shape of its launches, and the parts of its workspace.
#ifndef CHL_SEARCH_CUDA_WORKSPACE_H
#define CHL_SEARCH_CUDA_WORKSPACE_H

#include "search/cuda/cuda_decoder.h"

// The workspace holds the requests, the results, and then a part for each block.
typedef struct {
  chl_cuda_layout layout;
  int32_t blocks, threads;
  size_t requests_size, results_size, size;
} chl_search_workspace;

// The requests begin with the counters, and a report and a job for each search.
size_t chl_request_header_bytes(int32_t count);
size_t chl_boost_bytes(const chl_boost *boost);

// A guess at the results of one job.
size_t chl_expected_results(const chl_search_workspace *workspace, const chl_search_batch *batch,
                            int32_t frames);

// The batch has been checked, and is not empty. Gives CHL_LIMIT if its memory limit is too low for
// even one search.
CHL_MUST_USE chl_status chl_plan_search_workspace(chl_search_workspace *out,
                                                  const chl_cuda_decoder *decoder,
                                                  const chl_search_batch *batch);

#endif
