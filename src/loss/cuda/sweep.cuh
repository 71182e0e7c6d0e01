// Shared by the kernels that run the forward and the backward recursion at the same time, in
// separate blocks. Both directions store their values at every time, and a later kernel multiplies
// them.
#ifndef CHL_LOSS_CUDA_SWEEP_CUH
#define CHL_LOSS_CUDA_SWEEP_CUH

#include "loss/cuda/common.cuh"

// The times that one direction visits in a pass. Its values at the first are initial or final
// probabilities, or were stored by an earlier pass. No posterior needs the betas of time 0.
struct Sweep {
  bool backward;
  int32_t t, left;  // The time, and how many there are from it on.
  int32_t interval, offset, checkpoint;

  DEVICE Sweep(const chl_gpu_job &job, const chl_gpu_pass &pass, bool is_backward, int32_t frames)
      : backward(is_backward), interval(job.interval) {
    const int32_t end = min(pass.end, frames);
    t = backward ? end : pass.begin;
    left = end + 1 - (backward ? max(pass.begin, 1) : pass.begin);
    offset = backward ? chl_beta_slot(t, interval) : t % interval;
    checkpoint = t / interval;
  }

  DEVICE int step() const { return backward ? -1 : 1; }
  // Whether the recursion of a sequence with so many frames starts at this time.
  DEVICE bool starts(int32_t frames) const { return t == (backward ? frames : 0); }

  // chl_beta_slot or chl_alpha_slot of the time, without their divisions.
  DEVICE int32_t slot() const {
    return backward ? offset : offset != 0 ? offset - 1 : interval - 1 + checkpoint;
  }

  DEVICE void advance() {
    t += step();
    left--;
    if (backward) {
      offset = offset == 0 ? interval : offset - 1;
    } else if (++offset == interval) {
      offset = 0;
      checkpoint++;
    }
  }
};

// Two arrays that take turns to hold this time's values and those of the time before.
template <typename Address>
struct TwoTimes {
  Address before, now;

  DEVICE void advance() { *this = {now, before}; }
};

// For arrays of `bytes` in shared memory, one after the other.
DEVICE TwoTimes<uint32_t> two_addresses(uint32_t offset, uint32_t bytes) {
  return {pinned(shared_address(offset)), pinned(shared_address(offset + bytes))};
}

// Loads `width` outputs of each of `frames` frames, with the whole block. Output i of frame k comes
// from load(k, i), and its value goes to put(k * width + i, value). Each thread has several loads
// in flight, and many frames share the wait for them.
template <typename Load, typename Put>
DEVICE void stage_outputs(const chl_gpu_job &job, int32_t frames, int32_t width, Load load,
                          Put put) {
  constexpr int LOADS = 4;
  const uint32_t items = frames * width;
  for (uint32_t first = threadIdx.x; first < items; first += LOADS * blockDim.x) {
    uint32_t bits[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; k++) {
      const uint32_t item = min(first + k * blockDim.x, items - 1);
      bits[k] = load(item / width, item % width);
    }
#pragma unroll
    for (int k = 0; k < LOADS; k++) {
      if (first + k * blockDim.x < items) put(first + k * blockDim.x, output_of(job, bits[k]));
    }
  }
  __syncthreads();
}

#endif
