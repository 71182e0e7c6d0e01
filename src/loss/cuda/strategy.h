// A way to compute the denominator on a GPU. backend.c takes the minibatch in waves of sequences
// and segments of frames; a strategy runs one pass over one of each.
#ifndef CHL_LOSS_CUDA_STRATEGY_H
#define CHL_LOSS_CUDA_STRATEGY_H

#include "gpu/kernel.h"
#include "gpu/memory.h"
#include "loss/cuda/plain_layout.h"
#include "loss/cuda/team_layout.h"
#include "loss/den_graph.h"
#include "loss/workspace.h"

typedef struct {
  chl_gpu gpu;
  chl_gpu_module module;
  chl_gpu_stream stream;  // Our own: for uploading the graph, then for the numerator.
} chl_cuda_device;

// The state of one call.
typedef struct {
  chl_gpu_job job;
  chl_gpu_pass pass;
  int32_t wave_sequences;
  union {
    chl_team_plan team;
    chl_plain_plan plain;
  } plan;
} chl_cuda_run;

// For tests: use little of the device, so that small graphs take the paths of large ones.
typedef struct {
  bool few_blocks, little_shared;
} chl_cuda_handicap;

typedef struct {
  // Gives CHL_LIMIT if the strategy cannot take this graph on this device. `close` accepts whatever
  // a failed `open` left in *self.
  chl_status (*open)(void **self, const chl_cuda_device *device, const chl_den_graph *graph,
                     chl_cuda_handicap handicap);
  void (*close)(void *self);
  // Sets `wave_sequences`, `pass.squares` and the plan's arrays, for the shape and interval in
  // `job`.
  void (*take_parts)(chl_cuda_run *run, chl_workspace *workspace, const void *self);
  // The first forward pass of a wave also sets `pass.num_squares`.
  chl_status (*run_pass)(chl_cuda_run *run, const void *self, bool backward);
} chl_cuda_strategy;

extern const chl_cuda_strategy chl_team_strategy, chl_plain_strategy;

// Arrays on their way to one block of device memory.
typedef struct {
  chl_bytes bytes;
  chl_status status;
} chl_cuda_arrays;

// Appends `size` zeroed bytes at a multiple of 128, and returns their offset.
size_t chl_cuda_arrays_extend(chl_cuda_arrays *arrays, size_t size);
size_t chl_cuda_arrays_append(chl_cuda_arrays *arrays, const void *items, size_t size);

// Waits for the copy.
CHL_MUST_USE chl_status chl_cuda_arrays_upload(chl_gpu_buffer *out, const chl_cuda_arrays *arrays,
                                               const chl_cuda_device *device);

#endif
