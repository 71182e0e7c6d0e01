#include "loss/backend.h"

static chl_status cuda_open(void **self, const chl_den_graph *graph,
                            const chl_loss_config *config) {
  (void)self, (void)graph, (void)config;
  return chl_fail(CHL_UNSUPPORTED, "this build has no CUDA kernels");
}

static void cuda_close(void *self) { (void)self; }

const chl_backend chl_cuda_backend = {cuda_open, cuda_close, NULL, NULL};
