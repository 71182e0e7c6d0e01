// Rounding leaves a common factor of about 1 + 1e-7 on a frame's posteriors. That matters where
// both kinds are near one and the derivative is their tiny difference. The backward pass has left
// the sum of each frame's differences, its residual, and this gives the numerator's posteriors the
// same total as the denominator's.
#include "loss/cuda/common.cuh"
#include "loss/cuda/team/layout.h"

// Blocks along x take sequences, and those along y share the frames. The derivative must be
// float32.
KERNEL(chl_team_balance, CHL_RESULT_THREADS, const chl_gpu_job job, const chl_gpu_pass pass) {
  constexpr int LANES = CHL_BALANCE_LANES;
  const int32_t sequence = pass.first_sequence + blockIdx.x;
  const Outcome outcome = read_outcome(job, pass, sequence);
  for (int32_t t = pass.begin + (blockIdx.y * blockDim.x + threadIdx.x) / LANES;
       t < min(pass.end, outcome.frames); t += gridDim.y * blockDim.x / LANES) {
    float *row = static_cast<float *>(job.call.derivative.data) +
                 row_start(job.call.derivative, sequence, t);
    const float factor = outcome.frame_weight(t) * residual(job, sequence, t) *
                         (1 / (CHL_POSTERIOR_ONE * CHL_POSTERIOR_ONE));
    outcome.for_each_posterior(t, threadIdx.x % LANES, LANES, [&](int32_t pdf, int32_t posterior) {
      if (posterior != 0) row[pdf] += factor * posterior;
    });
  }
}
