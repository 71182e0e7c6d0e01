// Scans and reductions over a block. All of its threads must make each call. Shared memory must
// begin with CHL_SCAN_BYTES for them.
#ifndef CHL_GPU_SCANS_CUH
#define CHL_GPU_SCANS_CUH

#include "base/macros.h"
#include "gpu/warp.cuh"

DEVICE int thread_index() { return threadIdx.x; }
DEVICE int num_threads() { return blockDim.x; }

template <typename T>
struct Scan {
  T before, all;  // Over the lower threads, and over all.
};

// Each of the scans and reductions is also a barrier.
class Scans {
 public:
  template <typename T, typename Combine>
  DEVICE Scan<T> scan(T value, T identity, Combine combine) {
#pragma unroll
    for (int distance = 1; distance < CHL_WARP; distance *= 2) {
      const T lower = __shfl_up_sync(ALL_LANES, value, distance);
      if (lane_index() >= distance) value = combine(lower, value);
    }
    const T lower = __shfl_up_sync(ALL_LANES, value, 1);
    return join_warps(lane_index() > 0 ? lower : identity, value, identity, combine);
  }

  template <typename T>
  DEVICE Scan<T> sum(T value) {
    return scan(value, T{0}, [](T a, T b) { return a + b; });
  }

  template <typename T>
  DEVICE Scan<T> least(T value, T identity) {
    return scan(value, identity, [](T a, T b) { return CHL_MIN(b, a); });
  }

  DEVICE float lowest(float value) { return least(value, INFINITY).all; }
  DEVICE float highest(float value) { return -lowest(-value); }

  // Counts two kinds of vote at once: the first in the low 16 bits, the second above them.
  DEVICE Scan<int32_t> count(bool first, bool second = false) {
    const uint32_t firsts = __ballot_sync(ALL_LANES, first);
    const uint32_t seconds = __ballot_sync(ALL_LANES, second);
    const uint32_t lower = (1U << lane_index()) - 1;
    return join_warps<int32_t>(__popc(firsts & lower) | __popc(seconds & lower) << 16,
                               __popc(firsts) | __popc(seconds) << 16, 0,
                               [](int32_t a, int32_t b) { return a + b; });
  }

  // Gives all threads the value of thread 0.
  template <typename T>
  DEVICE T broadcast(T value) {
    return sum(thread_index() == 0 ? value : T{0}).all;
  }

 private:
  // The two sets of totals take turns, so that one barrier a call is enough.
  template <typename T, typename Combine>
  DEVICE Scan<T> join_warps(T before, T last_lanes, T identity, Combine combine) {
    T *totals = reinterpret_cast<T *>(shared_memory() + offset_);
    offset_ ^= CHL_SCAN_BYTES / 2;
    if (lane_index() == CHL_WARP - 1) totals[warp_index()] = last_lanes;
    __syncthreads();
    T earlier = identity, all = identity;
    for (int warp = 0; warp < num_warps(); warp++) {
      if (warp == warp_index()) earlier = all;
      all = combine(all, totals[warp]);
    }
    return {combine(earlier, before), all};
  }

  uint32_t offset_ = 0;
};

#endif
