// What a back end of the loss provides. loss.c has checked the arguments, chosen the checkpoint
// interval, and zeroed any fields that an older caller's structs lack.
#ifndef CHL_LOSS_BACKEND_H
#define CHL_LOSS_BACKEND_H

#include "chainlat/loss.h"
#include "loss/den_graph.h"
#include "loss/workspace.h"

typedef struct {
  chl_loss_call call;
  chl_loss_options options;  // With no leak and no out-of-range penalty if the graph is exact.
  int32_t interval;          // From 1 to call.shape.frames; see checkpoints.h.
} chl_loss_job;

typedef struct {
  // The graph outlives the back end. `close` accepts whatever a failed `open` left in *self.
  chl_status (*open)(void **self, const chl_den_graph *graph, const chl_loss_config *config);
  void (*close)(void *self);
  // Takes the parts that `compute` will. The size must not fall as an interval above the square
  // root of the frames rises, beyond rounding.
  void (*measure)(chl_workspace *workspace, const void *self, const chl_loss_options *options,
                  const chl_batch_shape *shape, int32_t interval);
  chl_status (*compute)(void *self, const chl_loss_job *job, chl_workspace *workspace);
} chl_backend;

extern const chl_backend chl_reference_backend, chl_cpu_backend, chl_cuda_backend;

#endif
