// Runs the loss for callers whose data is on the host. It owns the tensors, the workspace and, for
// CUDA, a stream and the copies on the device.
#ifndef CHL_LOSS_RUNNER_H
#define CHL_LOSS_RUNNER_H

#include "chainlat/loss.h"
#include "gpu/memory.h"

typedef struct {
  int32_t type;  // Of all three tensors.
  bool time_major;
  bool derivative, xent_derivative;  // Which to compute.
} chl_runner_layout;

// One array, on the host and, for CUDA, on the device.
typedef struct {
  void *host;
  size_t size, host_capacity;
  chl_gpu_buffer pinned, device;
} chl_mirror;

enum {
  CHL_RUNNER_OUTPUTS,
  CHL_RUNNER_DERIVATIVE,
  CHL_RUNNER_XENT,
  CHL_RUNNER_PACKED,
  CHL_RUNNER_RESULTS,
  CHL_RUNNER_WORKSPACE,
  CHL_RUNNER_ARRAYS,
};

// A zeroed runner is closed.
typedef struct {
  chl_loss *loss;
  int32_t num_pdfs;
  chl_gpu gpu;  // Open only for CUDA.
  chl_mirror arrays[CHL_RUNNER_ARRAYS];
  chl_loss_options options;
  chl_loss_call call;

  // On the host, once prepared.
  chl_tensor outputs, derivative, xent_derivative;
  const chl_sequence_result *results;
} chl_runner;

CHL_MUST_USE chl_status chl_runner_open(chl_runner *runner, const chl_fst *denominator,
                                        int32_t num_pdfs, const chl_loss_config *config);
void chl_runner_close(chl_runner *runner);

// Packs the minibatch and makes room for it. The caller then fills `outputs`. If the device has too
// little memory, the message gives the minibatch size that would fit.
CHL_MUST_USE chl_status chl_runner_prepare(chl_runner *runner, const chl_loss_options *options,
                                           chl_batch *batch, const chl_runner_layout *layout);

// The three steps that follow. Computing uploads the numerators and waits for `results`.
CHL_MUST_USE chl_status chl_runner_send_outputs(chl_runner *runner);
CHL_MUST_USE chl_status chl_runner_compute(chl_runner *runner);
CHL_MUST_USE chl_status chl_runner_fetch_derivatives(chl_runner *runner);

// All three.
CHL_MUST_USE chl_status chl_runner_run(chl_runner *runner);

#endif
