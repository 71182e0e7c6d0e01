// What follows every strategy: each sequence's result, and the cross-entropy derivative.
#include "loss/cuda/common.cuh"

// A block for each sequence of the pass.
KERNEL(chl_results_kernel, CHL_RESULT_THREADS, const chl_gpu_job job, const chl_gpu_pass pass) {
  const int32_t sequence = pass.first_sequence + blockIdx.x;
  const int32_t frames = chl_sequence_frames(&job.call, job.num_pdfs, sequence);
  chl_sequence_sums sums = {};
  if (job.scales != nullptr) {
    for (int32_t t = 1 + threadIdx.x; t <= frames; t += blockDim.x) {
      sums.denominator -= log(static_cast<double>(sequence_scales(job, sequence)[t]));
    }
    for (int32_t t = threadIdx.x; t < job.call.shape.frames; t += blockDim.x) {
      residual(job, sequence, t) = 0;
    }
  } else if (threadIdx.x == 0 && frames >= 0) {
    sums.denominator = natural_log(job.totals[sequence]);
  }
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

// Blocks along x take sequences, and those along y share the frames; a warp writes a row.
KERNEL(chl_xent_kernel, CHL_RESULT_THREADS, const chl_gpu_job job, const chl_gpu_pass pass) {
  const chl_tensor &xent = job.call.xent_derivative;
  const int32_t sequence = pass.first_sequence + blockIdx.x;
  const Outcome outcome = read_outcome(job, pass, sequence);
  for (int32_t t = pass.begin + blockIdx.y * num_warps() + warp_index(); t < pass.end;
       t += gridDim.y * num_warps()) {
    const int64_t row = row_start(xent, sequence, t);
    for (int32_t pdf = lane_index(); pdf < job.num_pdfs; pdf += CHL_WARP) {
      store_element(xent, row + pdf, 0);
    }
    __syncwarp();
    const float weight = outcome.frame_weight(t) * (1 / CHL_POSTERIOR_ONE);
    outcome.for_each_posterior(t, lane_index(), CHL_WARP, [&](int32_t pdf, int32_t posterior) {
      store_element(xent, row + pdf, weight * posterior);
    });
  }
}
