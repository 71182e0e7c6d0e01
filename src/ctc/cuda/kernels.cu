// The module of the CTC loss.
#include "ctc/cuda/gradient.cuh"
#include "ctc/cuda/recursion.cuh"

// A launch bound above the block size limits the registers, so that four blocks fit a
// multiprocessor.
constexpr int GRADIENT_BOUND = 4 * CHL_CTC_ROWS * CHL_WARP;

#define KERNELS_FOR(suffix, Format)                                              \
  KERNEL(chl_ctc_recursion_##suffix, CHL_CTC_MAX_STRIP, const chl_ctc_job job) { \
    run_recursion<Format>(job);                                                  \
  }                                                                              \
  KERNEL(chl_ctc_gradient_##suffix, GRADIENT_BOUND, const chl_ctc_job job) {     \
    write_gradient<Format>(job);                                                 \
  }

KERNELS_FOR(float32, Native<float>)
KERNELS_FOR(float16, Float16)
KERNELS_FOR(bfloat16, BFloat16)
KERNELS_FOR(float64, Native<double>)

// One block writes call.loss.
KERNEL(chl_ctc_reduce, CHL_CTC_SUM_THREADS, const chl_ctc_job job) {
  const chl_ctc_call &call = job.call;
  double total = 0;
  for (int32_t n = threadIdx.x; n < call.sequences; n += blockDim.x) {
    const chl_ctc_sequence &sequence = job.sequences[n];
    if (call.reduction == CHL_REDUCE_NONE) chl_ctc_store_loss(&call, n, sequence.loss);
    total += chl_ctc_weight(&call, &sequence) * sequence.loss;
  }
  total = block_sum(total, reinterpret_cast<double *>(shared_memory()));
  if (threadIdx.x == 0 && call.reduction != CHL_REDUCE_NONE) chl_ctc_store_loss(&call, 0, total);
}
