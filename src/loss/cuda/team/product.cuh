// A worker's sparse product: one group of four rows, times the lines staged in shared memory.
#ifndef CHL_LOSS_CUDA_TEAM_PRODUCT_CUH
#define CHL_LOSS_CUDA_TEAM_PRODUCT_CUH

#include "loss/cuda/team/roles.cuh"

DEVICE chl_team_row load_row(const void *row) {
  const int4 a = static_cast<const int4 *>(row)[0];
  const float4 b = static_cast<const float4 *>(row)[1];
  return {a.x,
          a.y,
          a.z,
          static_cast<uint16_t>(a.w),
          static_cast<uint16_t>(a.w >> 16),
          b.x,
          b.y,
          b.z,
          static_cast<int32_t>(__float_as_uint(b.w))};
}

// A thread's place among its warp's groups, as addresses in shared memory.
struct Cursor {
  static constexpr uint32_t GROUP_BYTES = 4 * sizeof(chl_team_row),
                            STEP_BYTES = 16 * CHL_STEP_ENTRIES;
  uint32_t group, late, end, own, weights, places, lines;
  uint32_t pair;  // The next two steps' places, loaded ahead.

  DEVICE bool more() const { return group < end; }
  DEVICE chl_team_row &row(int ahead = 0) const {
    return shared_at<chl_team_row>(group + sizeof(chl_team_row) * quarter_index() +
                                   GROUP_BYTES * ahead);
  }

  DEVICE int32_t num_steps() const { return shared_at<chl_team_row>(group).num_steps; }

  DEVICE float4 line(int half) const {
    return shared_at<float4>(add_scaled_half(lines, pair, half));
  }

  // The quarters take the group's entries in turn. Each reads a whole line, so there are no bank
  // conflicts, and uses it for all four rows.
  DEVICE float4 multiply(int32_t steps) {
    GroupSums sums = {};
    if (steps % 2 != 0) {
      sums.set(shared_at<float4>(weights), line(1));
      pair = shared_at<uint32_t>(places += 16);
      weights += STEP_BYTES;
    }
#pragma unroll 1
    for (int32_t left = steps; left > 1; left -= 2, weights += 2 * STEP_BYTES) {
      const float4 first = line(0), second = line(1);
      pair = shared_at<uint32_t>(places += 16);
      sums.add(shared_at<float4>(weights), first);
      sums.add(shared_at<float4>(weights + STEP_BYTES), second);
    }
    return sums.own_row();
  }

  // The same with the lines read from `vector`, in global memory, several at a time.
  DEVICE float4 multiply(int32_t steps, const Lines<float4> &vector) {
    constexpr int LOADS = 8;
    GroupSums sums = {};
    const int32_t odd = steps % 2;  // Then the first pair lacks its first half.
#pragma unroll 1
    for (int32_t first = -odd; first < steps; first += LOADS) {
      float4 values[LOADS];
#pragma unroll
      for (int k = 0; k < LOADS; k++) {
        if (first + k < 0 || first + k >= steps) continue;
        values[k] =
            vector[shared_at<uint32_t>(places + 8 * (first + odd) + 16 * (k / 2)) >> 16 * (k % 2) &
                   0xffff];
      }
#pragma unroll
      for (int k = 0; k < LOADS; k++) {
        if (first + k < 0 || first + k >= steps) continue;
        sums.add(shared_at<float4>(weights + STEP_BYTES * (first + k)), values[k]);
      }
    }
    places += 8 * (steps + odd);
    weights += STEP_BYTES * steps;
    return sums.own_row();
  }
};

#endif
