// Running batches of searches on a GPU in tests, and comparing them with their twins on the CPU.
#ifndef TESTS_SUPPORT_CUDA_BATCH_H
#define TESTS_SUPPORT_CUDA_BATCH_H

#include "search/cuda/cuda_decoder.h"
#include "support/decoding.h"

enum { MAX_BATCH = 24 };

// Set the decoder, the options and the first `count` outputs, and anything else that is wanted.
typedef struct {
  const chl_decoder *decoder;
  chl_search_options options;
  int32_t count;
  chl_matrix outputs[MAX_BATCH];
  const chl_boost *boosts[MAX_BATCH];
  int32_t type, threads;  // The latter are a block's, or 0.
  int32_t chunk;          // Frames a call, or 0 for all.
  bool has_least_memory;

  chl_cuda_decoder *cuda;
  chl_search *searches[MAX_BATCH];
  const char *refusals[MAX_BATCH];
} cuda_batch;

// Starts the searches, feeds them and finishes them. It first rounds the outputs to the type.
CHL_MUST_USE chl_status run_cuda_batch(cuda_batch *batch);
void clear_cuda_batch(cuda_batch *batch);

// Checks that two finished searches have the same best path and state-level lattice, with costs
// within `tolerance`.
void assert_same_search(chl_search *a, chl_search *b, double tolerance);
// The same for one of the batch and a search of its outputs on the CPU.
void assert_same_as_cpu(cuda_batch *batch, int32_t index, double tolerance);

#endif
