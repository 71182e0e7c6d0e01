// The host's side of trellis.cuh, for the block, dense and plain strategies.
#ifndef CHL_LOSS_CUDA_TRELLIS_TRELLIS_H
#define CHL_LOSS_CUDA_TRELLIS_TRELLIS_H

#include "loss/cuda/strategy.h"

// The first member of each of these strategies' state.
typedef struct {
  const chl_cuda_device *device;
  chl_gpu_kernel sums, derivative;
  int32_t num_states;
  size_t terms;                          // The states or arcs that a frame's posteriors sum over.
  size_t final, states[2], beta_places;  // Offsets in `graph`.
  chl_gpu_buffer graph;                  // The strategy's own arrays too.
} chl_trellis_host;

// For a strategy that works on the graph itself, and has a derivative kernel of its own.
CHL_MUST_USE chl_status chl_trellis_of_graph(chl_trellis_host *out, chl_cuda_arrays *arrays,
                                             const chl_cuda_setup *setup, const char *derivative);
// For one that works on the matrix. places[direction][state] is the state's number there.
CHL_MUST_USE chl_status chl_trellis_of_matrix(chl_trellis_host *out, chl_cuda_arrays *arrays,
                                              const chl_cuda_setup *setup,
                                              int32_t *const places[2]);
// A strategy's `close`.
void chl_trellis_close(void *self);

// A wave for strategies with a block for each sequence and direction.
int32_t chl_trellis_wave(const chl_trellis_host *self, const chl_batch_shape *shape);
// What writing the trellis and reading it back adds to a frame.
double chl_trellis_cycles(const chl_trellis_host *self, int32_t sequences);
// `run->wave_sequences` must be set.
void chl_trellis_take_parts(chl_cuda_run *run, chl_workspace *workspace,
                            const chl_trellis_host *self);

// Launches `kernel` on the job, the pass, the trellis and `plan`, then whatever the results need.
CHL_MUST_USE chl_status chl_trellis_recurse(chl_cuda_run *run, const chl_trellis_host *self,
                                            const chl_gpu_kernel *kernel,
                                            const chl_gpu_launch *launch, void *plan);
// `plan` is the last argument of a strategy's own derivative kernel.
CHL_MUST_USE chl_status chl_trellis_differentiate(chl_cuda_run *run, const chl_trellis_host *self,
                                                  void *plan);
// The `differentiate` of a strategy that works on the matrix.
CHL_MUST_USE chl_status chl_trellis_differentiate_matrix(chl_cuda_run *run, const void *self);

#endif
