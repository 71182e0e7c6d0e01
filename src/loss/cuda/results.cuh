// What follows the passes: each sequence's result, a last touch to the derivative, and the
// cross-entropy derivative.
#include "loss/cuda/common.cuh"

// A block for each sequence of the pass.
KERNEL(chl_results_kernel, CHL_RESULT_THREADS, const chl_gpu_job job, const chl_gpu_pass pass) {
  const int32_t sequence = pass.first_sequence + blockIdx.x;
  const int32_t frames = chl_sequence_frames(&job.call, job.num_pdfs, sequence);
  chl_sequence_sums sums = {};
  for (int32_t t = 1 + threadIdx.x; t <= frames; t += blockDim.x) {
    sums.denominator -= log(static_cast<double>(sequence_scales(job, sequence)[t]));
  }
  for (int32_t t = threadIdx.x; t < job.call.shape.frames; t += blockDim.x)
    residual(job, sequence, t) = 0;
  for (int32_t i = threadIdx.x; i < pass.num_squares; i += blockDim.x) {
    const chl_squares share = pass.squares[int64_t{pass.num_squares} * blockIdx.x + i];
    sums.squares += share.all;
    sums.excess_squares += share.excess;
  }
  double *room = reinterpret_cast<double *>(shared_memory());
  sums.denominator = block_sum(sums.denominator, room) +
                     log1p(static_cast<double>(job.options.leaky_hmm_coefficient));
  sums.squares = block_sum(sums.squares, room);
  sums.excess_squares = block_sum(sums.excess_squares, room);
  if (threadIdx.x != 0) return;
  if (frames >= 0) sums.numerator = job.numerator_scores[sequence];
  job.call.results[sequence] =
      chl_sequence_finish(&job.call, &job.options, sequence, frames, &sums);
}

// Rounding leaves a common factor of about 1 + 1e-7 on a frame's posteriors. That matters where
// both kinds are near one and the derivative is their tiny difference, so this gives the
// numerator's the same total as the denominator's. A block takes a sequence; the derivative must be
// float32.
KERNEL(chl_balance_kernel, CHL_RESULT_THREADS, const chl_gpu_job job) {
  constexpr int LANES = 4;
  const Outcome outcome = read_outcome(job, blockIdx.x);
  for (int32_t t = threadIdx.x / LANES; t < outcome.frames; t += blockDim.x / LANES) {
    float *row = static_cast<float *>(job.call.derivative.data) +
                 row_start(job.call.derivative, blockIdx.x, t);
    const float factor = outcome.frame_weight(t) * residual(job, blockIdx.x, t) *
                         (1 / (CHL_POSTERIOR_ONE * CHL_POSTERIOR_ONE));
    outcome.for_each_posterior(t, threadIdx.x % LANES, LANES, [&](int32_t pdf, int32_t posterior) {
      if (posterior != 0) row[pdf] += factor * posterior;
    });
  }
}

// Blocks along x take sequences, and those along y share the frames; a warp writes a row.
KERNEL(chl_xent_kernel, CHL_RESULT_THREADS, const chl_gpu_job job) {
  const chl_tensor &xent = job.call.xent_derivative;
  const Outcome outcome = read_outcome(job, blockIdx.x);
  for (int32_t t = blockIdx.y * num_warps() + warp_index(); t < job.call.shape.frames;
       t += gridDim.y * num_warps()) {
    const int64_t row = row_start(xent, blockIdx.x, t);
    for (int32_t pdf = lane_index(); pdf < job.num_pdfs; pdf += CHL_WARP)
      store_element(xent, row + pdf, 0);
    __syncwarp();
    const float weight = outcome.frame_weight(t) * (1 / CHL_POSTERIOR_ONE);
    outcome.for_each_posterior(t, lane_index(), CHL_WARP, [&](int32_t pdf, int32_t posterior) {
      store_element(xent, row + pdf, weight * posterior);
    });
  }
}
